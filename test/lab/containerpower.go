package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/kubeferry/kubeferry/test/lab/internal/command"
)

const (
	bootTimeout     = 2 * time.Minute
	shutdownTimeout = 15 * time.Second

	// systemd powers off on SIGRTMIN+4, as glibc counts.
	powerOffSignal = syscall.Signal(34 + 4)
)

func (h container) boot(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	if err := h.create(ctx); err != nil {
		return fmt.Errorf("create container: %w", err)
	}
	pid := h.pid()
	if pid == 0 {
		return errors.New("the container ended at once")
	}
	if err := h.plug(pid); err != nil {
		return fmt.Errorf("connect eth0: %w", err)
	}
	if err := command.Run(command.New(ctx, h.lab.state.Runc, h.runc("start", h.id())...)); err != nil {
		return err
	}
	return command.Poll(ctx, func() error {
		// Watch from outside at first: under cgroup v2, a process that enters too
		// early keeps systemd from enabling controllers.
		if _, err := os.Stat(fmt.Sprintf("/proc/%d/root/run/dbus/system_bus_socket", pid)); err != nil {
			if _, err := os.Stat(fmt.Sprintf("/proc/%d/root/", pid)); err != nil {
				cancel()
				return errors.New("init ended")
			}
			return err
		}
		_, err := h.Run(ctx, "busctl call org.freedesktop.systemd1 / org.freedesktop.DBus.Peer Ping")
		return err
	})
}

// create makes the container, paused before init. Its root is mounted in a
// mount namespace that only the container keeps, so the mount ends with it.
func (h container) create(ctx context.Context) error {
	spec, err := json.Marshal(h.spec())
	if err != nil {
		return err
	}
	if err := os.WriteFile(h.path("config.json"), spec, 0o600); err != nil {
		return err
	}
	console, err := os.Create(h.path("console.log"))
	if err != nil {
		return err
	}
	const script = `mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay root && exec "$@"`
	cmd := command.New(ctx, "sh", append([]string{"-c", script, "sh", h.lab.state.Runc}, h.runc("create", h.id())...)...)
	cmd.SysProcAttr.Unshareflags = syscall.CLONE_NEWNS
	// A file, since init inherits these and would hold a pipe open. With no
	// environment to speak of, runc finds no systemd socket of the caller's to pass on.
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = h.path(), console, console, []string{hostPath}
	return errors.Join(cmd.Run(), console.Close())
}

// pid returns the ID of the host's init on this machine, or 0 if the host is off.
func (h container) pid() int {
	out, err := command.New(context.Background(), h.lab.state.Runc, h.runc("state", h.id())...).Output()
	var container struct{ Pid int }
	if err != nil || json.Unmarshal(out, &container) != nil {
		return 0
	}
	return container.Pid
}

func (h container) running() bool {
	_, err := os.Stat(fmt.Sprintf("/proc/%d/root/", h.pid()))
	return err == nil
}

func (h container) kill() error {
	if pid := h.pid(); pid != 0 {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended meanwhile
	}
	return errors.Join(removeCgroups(h.cgroup()), os.RemoveAll(h.path("runc")))
}

func (h container) shutDown(ctx context.Context) error {
	pid := h.pid()
	if pid == 0 {
		return nil
	}
	if err := syscall.Kill(pid, powerOffSignal); err != nil {
		return err
	}
	awaitEnd(ctx, pid, shutdownTimeout)
	return nil
}

func (h container) cgroup() string { return h.lab.cgroupPrefix() + h.id() }
