package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/kubeferry/kubeferry/test/lab/internal/command"
)

// Boot starts a host that is off, with its old disk. It returns when systemd
// and D-Bus answer; other units may still be starting.
func (h *Host) Boot(ctx context.Context) error {
	if h.Running() {
		return fmt.Errorf("boot %s: it is running", h.Name)
	}
	// A host that shut itself down has left its link and cgroups behind.
	if err := h.PowerCut(); err != nil {
		return err
	}
	if err := h.machine().boot(ctx); err != nil {
		console, _ := os.ReadFile(h.path("console.log"))
		return errors.Join(fmt.Errorf("boot %s: %w\n%s", h.Name, err, console), h.PowerCut())
	}
	return nil
}

// Running reports whether the host is on.
func (h *Host) Running() bool { return h.machine().running() }

// PowerCut kills everything in the host at once. Its disk stays, but a virtual
// machine loses the writes that its kernel still held.
func (h *Host) PowerCut() error {
	// The cable goes first: a machine that loses power closes no connections.
	if err := errors.Join(h.unplug(), h.machine().kill()); err != nil {
		return fmt.Errorf("cut the power of %s: %w", h.Name, err)
	}
	return nil
}

// Reboot has systemd shut the host down, and boots it. If the shutdown takes more
// than 15 seconds, or three minutes in a virtual machine, it cuts the power.
func (h *Host) Reboot(ctx context.Context) error {
	if err := h.machine().shutDown(ctx); err != nil {
		return fmt.Errorf("shut down %s: %w", h.Name, err)
	}
	if err := h.PowerCut(); err != nil {
		return err
	}
	return h.Boot(ctx)
}

// awaitEnd reports whether a process ends in time.
func awaitEnd(ctx context.Context, pid int, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return nil == command.Poll(ctx, func() error {
		if _, err := os.Stat(fmt.Sprintf("/proc/%d/root/", pid)); err == nil {
			return errors.New("still running")
		}
		return nil
	})
}
