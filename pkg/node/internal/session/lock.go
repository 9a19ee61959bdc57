package session

import (
	"context"
	"errors"
	"time"

	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

const (
	// One user holds runLock, or is refused. A user or the agent holds ChangeLock, and the other waits.
	runLock = "/run/kubeferry.lock"
	// ChangeLock is held by whatever is changing the host.
	ChangeLock = "/run/kubeferry-change.lock"
	// WaitingLock is held by a user who waits for ChangeLock.
	WaitingLock = "/run/kubeferry-waiting.lock"
)

// LockHost makes this process the only one that changes the host. With patient, it waits for another user.
func LockHost(ctx context.Context, files disk.FS, out *ui.Printer, patient bool) (unlock func(), err error) {
	if patient {
		return lockWhenQuiet(ctx, files)
	}
	unlockRun, err := files.TryLock(runLock)
	if errors.Is(err, disk.ErrLocked) {
		return nil, errors.New("another nodeinstall is changing this host; wait for it to end, or stop it")
	}
	if err != nil {
		return nil, err
	}
	unlockChange, err := files.TryLock(ChangeLock)
	if errors.Is(err, disk.ErrLocked) {
		unlockChange, err = askForChangeLock(ctx, files, out)
	}
	if err != nil {
		unlockRun()
		return nil, err
	}
	return both(unlockChange, unlockRun), nil
}

func both(first, second func()) func() {
	return func() {
		first()
		second()
	}
}

// lockWhenQuiet holds nothing while it waits. An ordered upgrade can take days, and users must get in meanwhile.
func lockWhenQuiet(ctx context.Context, files disk.FS) (unlock func(), err error) {
	for {
		unlockChange, err := files.TryLock(ChangeLock)
		if err == nil {
			var unlockRun func()
			if unlockRun, err = files.TryLock(runLock); err == nil {
				return both(unlockChange, unlockRun), nil
			}
			unlockChange()
		}
		if !errors.Is(err, disk.ErrLocked) {
			return nil, err
		}
		if !parallel.Sleep(ctx, time.Second) {
			return nil, context.Cause(ctx)
		}
	}
}

// LockUnlessWanted takes ChangeLock for the agent or its job.
// It returns disk.ErrLocked if a user has it or waits for it.
func LockUnlessWanted(files disk.FS) (unlock func(), err error) {
	if disk.IsLocked(files, WaitingLock) {
		return nil, disk.ErrLocked
	}
	return files.TryLock(ChangeLock)
}

// askForChangeLock has a user's command go before the cluster's orders.
func askForChangeLock(ctx context.Context, files disk.FS, out *ui.Printer) (func(), error) {
	holder := config.Agent + ", which is following a change of the cluster's members"
	if ReadActivity(files).Working != "" {
		holder = config.Orders + ", which is doing this node's part in a `cluster` command"
	}
	out.Linef("waiting for %s", holder)
	stopWaiting, err := disk.WaitForLock(ctx, files, WaitingLock)
	if err != nil {
		return nil, err
	}
	defer stopWaiting()
	return disk.WaitForLock(ctx, files, ChangeLock)
}
