package session

import (
	"context"
	"errors"
	"time"

	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

const (
	// One user holds runLock, or is refused. A user or the agent holds ChangeLock, and the other waits.
	runLock = "/run/kubeferry.lock"
	// ChangeLock is held by whatever is changing the host.
	ChangeLock = "/run/kubeferry-change.lock"
)

// LockHost makes this process the only one that changes the host. With patient, it waits for another user.
func LockHost(ctx context.Context, files disk.FS, out *ui.Printer, patient bool) (unlock func(), err error) {
	unlockRun, err := files.TryLock(runLock)
	if errors.Is(err, disk.ErrLocked) && patient {
		unlockRun, err = WaitForLock(ctx, files, runLock)
	}
	if errors.Is(err, disk.ErrLocked) {
		return nil, errors.New("another nodeinstall is changing this host; wait for it to end, or stop it")
	}
	if err != nil {
		return nil, err
	}
	unlockChange, err := files.TryLock(ChangeLock)
	if errors.Is(err, disk.ErrLocked) {
		out.Linef("waiting for %s, which is following a change of the cluster's members", config.Agent)
		unlockChange, err = WaitForLock(ctx, files, ChangeLock)
	}
	if err != nil {
		unlockRun()
		return nil, err
	}
	return func() {
		unlockChange()
		unlockRun()
	}, nil
}

// WaitForLock takes a lock once it is free.
func WaitForLock(ctx context.Context, files disk.FS, lock string) (unlock func(), err error) {
	for {
		unlock, err := files.TryLock(lock)
		if !errors.Is(err, disk.ErrLocked) {
			return unlock, err
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
