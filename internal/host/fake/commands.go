package fake

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubeferry/kubeferry/internal/host/command"
)

// commands is a process's command.Runner.
type commands struct{ *Process }

func (commands) Find(name string) string {
	programs := []string{"iptables", "mount", "umount", "modprobe", "systemctl", "journalctl", "restorecon"}
	if slices.Contains(programs, name) {
		return "/usr/sbin/" + name
	}
	return ""
}

func (r commands) Run(ctx context.Context, c command.Command) (out []byte, err error) {
	switch {
	case len(c.Args) == 3 && c.Args[0] == "systemctl" && c.Args[1] == "start":
		err = r.Machine.RunJob(ctx, c.Args[2])
	case len(c.Args) == 3 && c.Args[1] == "serve":
		err = r.runInstaller(ctx, c)
	default:
		out, err = ask(ctx, r.Process, func() ([]byte, error) { return r.run(c) })
	}
	return out, exited(c.Args, err)
}

// runInstaller runs it as part of this process, since the two would die together.
func (r commands) runInstaller(ctx context.Context, c command.Command) error {
	program, err := ask(ctx, r.Process, func() (Program, error) { return r.Machine.program(c.Args[0]) })
	if err != nil {
		return err
	}
	if err := program.fails(nil); err != nil {
		return err
	}
	return r.world.Installer(ctx, r.Host(), c.Args[1:], c.Log)
}

func exited(args []string, stderr error) error {
	if stderr == nil {
		return nil
	}
	return &command.Error{Args: args, Stderr: stderr.Error(), Cause: errors.New("exit status 1")}
}

func (r commands) run(c command.Command) ([]byte, error) {
	m := r.Machine
	given := parseFlags(c.Args)
	if c.Args[0] == "modprobe" {
		if !given.has("show-depends") {
			m.loadModule(c.Args[1])
		}
		return nil, nil
	}
	switch c.Args[0] {
	case "dpkg-query":
		return []byte(m.disk.Text(PackageDatabase)), nil
	case "apt-get":
		return nil, m.aptGet(c.Args)
	case "semodule":
		return m.semodule(c.Args)
	case "systemd-sysusers":
		m.disk.Put("/etc/passwd", c.Args[len(c.Args)-1])
		return nil, nil
	case "install":
		return nil, m.installFolder(c.Args[len(c.Args)-1], given)
	case "stat":
		return m.statFolder(c.Args[len(c.Args)-1])
	case "restorecon": // The fake's files have no labels.
		return nil, nil
	}
	program, err := m.program(c.Args[0])
	if err != nil {
		return nil, err
	}
	switch {
	case given.has("version"):
		return []byte(program.Version), program.refuses(given)
	case program.Name == "kubeadm":
		return nil, m.kubeadm(c.Dir, given)
	case program.Name == "etcdutl" && c.Args[2] == "status":
		return m.snapshotStatus(c.Args[len(c.Args)-1])
	case program.Name == "etcdutl" && c.Args[2] == "restore":
		return nil, r.changing(func() error { return r.restoreSnapshot(c.Args[3], given) })()
	}
	return nil, fmt.Errorf("the fake %s cannot do that", program.Name)
}
