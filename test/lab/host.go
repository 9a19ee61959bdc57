package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// Host is a machine of a lab, with systemd as PID 1.
type Host struct {
	Name    string
	Address string

	lab    *Lab
	number int // the last byte of Address
}

// machine is what differs between a container and a virtual machine.
type machine interface {
	createDisk(ctx context.Context) error
	// boot returns when commands can run.
	boot(ctx context.Context) error
	running() bool
	// shutDown asks systemd to power off, and waits a while for that.
	shutDown(ctx context.Context) error
	kill() error
	command(ctx context.Context, terminal bool, name string, args []string) *exec.Cmd
}

func (h *Host) machine() machine {
	if h.lab.state.VM != nil {
		return virtualMachine{h}
	}
	return container{h}
}

// path names a file in the host's folder, which is also a container's runc bundle.
func (h *Host) path(elem ...string) string {
	return filepath.Join(h.lab.dir, h.id(), filepath.Join(elem...))
}

// id names the host's container, cgroup and folder.
func (h *Host) id() string { return strconv.Itoa(h.number) }

// Command returns a command that runs in the host as root, in /root. Its exit
// code is the program's, and cancelling ctx kills the program's process group.
// Env and Dir apply outside the host: use env or sh to set them inside.
func (h *Host) Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	return h.machine().command(ctx, false, name, args)
}

// Terminal is like Command, but gives the program a terminal. The command's
// standard streams must be one too.
func (h *Host) Terminal(ctx context.Context, name string, args ...string) *exec.Cmd {
	return h.machine().command(ctx, true, name, args)
}

// Run runs a shell script in the host and returns its combined output.
func (h *Host) Run(ctx context.Context, script string) (string, error) {
	out, err := h.Command(ctx, "sh", "-c", script).CombinedOutput()
	if err != nil {
		return string(out), fmt.Errorf("run %q on %s: %w\n%s", script, h.Name, errors.Join(err, ctx.Err()), out)
	}
	return string(out), nil
}

// EjectMedia empties /media/usb, now and on every later boot.
func (h *Host) EjectMedia() error {
	if err := os.WriteFile(h.path("ejected"), nil, 0o600); err != nil {
		return fmt.Errorf("eject the media of %s: %w", h.Name, err)
	}
	if !h.Running() {
		return nil
	}
	_, err := h.Run(context.Background(), "! mountpoint -q "+mediaPath+" || umount --lazy "+mediaPath)
	return err
}

// media returns the folder to mount at the next boot, or "".
func (h *Host) media() string {
	if _, err := os.Stat(h.path("ejected")); err == nil {
		return ""
	}
	return h.lab.state.Media
}
