package lab

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/test/lab/internal/command"
)

// sshSocket, in the host's folder, shares one login among commands: a login takes an emulated machine seconds.
const sshSocket = "ControlPath=ssh.sock"

// onBridge returns a command that runs in the host's folder, on the lab's network.
func (h virtualMachine) onBridge(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "nsenter", slices.Concat([]string{"--net=" + h.lab.namespace(), name}, args)...)
	cmd.Dir = h.path()
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// ssh checks no host key, since only the lab's hosts are on its network.
func (h virtualMachine) ssh(ctx context.Context, args ...string) *exec.Cmd {
	options := []string{"-F", "none", "-i", filepath.Join(h.lab.state.Root, "key"), "root@" + h.Address}
	for _, option := range []string{
		sshSocket, "BatchMode=yes", "IdentityAgent=none", "LogLevel=ERROR", "ConnectTimeout=30",
		"StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "ServerAliveInterval=60",
	} {
		options = append(options, "-o", option)
	}
	return h.onBridge(ctx, "ssh", append(options, args...)...)
}

// connect logs in, and leaves the connection open for later commands.
func (h virtualMachine) connect(ctx context.Context) error {
	log, err := os.Create(h.path("ssh.log")) // A file, since the connection would hold a pipe open.
	if err != nil {
		return err
	}
	cmd := h.ssh(ctx, "-M", "-N", "-f")
	cmd.Stderr = log
	if err := errors.Join(cmd.Run(), log.Close()); err != nil {
		said, _ := os.ReadFile(log.Name())
		return errors.Join(err, errors.New(string(said)))
	}
	return nil
}

// disconnect ends the commands that run in the host in dir, which would otherwise wait for it.
func disconnect(dir string) {
	cmd := command.New(context.Background(), "ssh", "-F", "none", "-o", sshSocket, "-O", "exit", "host")
	cmd.Dir = dir
	_ = cmd.Run() // There may be no connection.
	_ = os.Remove(filepath.Join(dir, "ssh.sock"))
}

func (h virtualMachine) command(ctx context.Context, terminal bool, name string, args []string) *exec.Cmd {
	// sshd makes each command a process group, and does not end it when ssh goes.
	group := "/run/lab-" + rand.Text()
	script := "echo $$ >" + group + "; exec"
	for _, word := range append([]string{name}, args...) {
		script += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	mode := "-T"
	if terminal {
		mode = "-t"
	}
	cmd := h.ssh(ctx, mode, script)
	cmd.Cancel = func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
		defer cancel()
		_ = h.ssh(ctx, "kill -KILL -$(cat "+group+")").Run() // The host may be off.
		return cmd.Process.Kill()
	}
	return cmd
}
