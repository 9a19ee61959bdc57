package fleet

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A node is a folder. Its paths are relative, and the stand-in for ssh runs each script in that folder, so no test
// can reach this machine's own. Tests steer the stand-ins with these files in it.
const (
	down      = "down"       // ssh drops its connections, and refuses new ones
	mute      = "mute"       // ssh passes no more input on, and does not close it
	cutCopy   = "cut-copy"   // ssh drops the connection that brings the kit, once the kit has arrived
	holdCopy  = "hold-copy"  // ssh delays the connection that brings the bundle
	inTask    = "in-task"    // nodeinstall is busy, and puts SIGUSR1 off
	waiting   = "waiting"    // nodeinstall is waiting for its turn
	failing   = "failing"    // nodeinstall fails in the end
	eventFile = "events.log" // what the stand-ins did
)

const nodesVariable = "STAND_IN_NODES"

const standInInstaller = `#!/bin/sh
if [ "$1" = status ]; then cat status.json; [ ! -e failing ]; exit; fi
stop=
trap 'stop=yes; echo USR1 >>events.log' USR1
trap 'echo TERM >>events.log; echo "nodeinstall: interrupted" >&2; exit 1' TERM
echo $$ $PPID >pids
printf '%s\n' "$0" "$@" >arguments
previous=
for argument; do
	case $previous in --kit) cp "$argument" seen.kit ;; esac
	case $argument in *.tar) bundle=$argument ;; esac
	previous=$argument
done
echo "first step" >&2
echo "began $1" >>events.log
while [ -e in-task ]; do sleep 0.02; done
echo "second step" >&2
echo "task done" >>events.log
while [ -e waiting ] && [ -z "$stop" ]; do sleep 0.02; done
if [ -n "$stop" ]; then echo "nodeinstall: stopped on request" >&2; exit 1; fi
if [ -e failing ]; then echo "nodeinstall: the disk is too small" >&2; exit 255; fi
[ -z "$bundle" ] || cp "$bundle" seen.tar || exit
echo "ended $1" >>events.log
echo "${PWD##*/}: $1 done"
`

var standInTools = map[string]string{
	"id":          "echo 1000",
	"sudo":        `shift; exec "$@"`,
	"systemd-run": `[ ! -e no-systemd ] || exit 1; shift 2; [ "$1" = true ] || echo scope >>events.log; exec "$@"`,
}

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "ssh" {
		syscall.Exit(standInSSH(os.Args[1:])) // os.Exit takes a second under the race detector.
	}
	for _, path := range []*string{&paths.installed, &paths.blobs, &paths.inboxes, &paths.execCopy, &paths.jobs} {
		*path = "." + *path
	}
	limits.retry = 20 * time.Millisecond
	os.Exit(m.Run())
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func record(event string) {
	f, err := os.OpenFile(eventFile, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err == nil {
		fmt.Fprintln(f, event)
		_ = f.Close()
	}
}

func standInSSH(args []string) int {
	i := slices.Index(args, "--")
	destination, command := args[i+1], args[i+2]
	err := os.Chdir(filepath.Join(os.Getenv(nodesVariable), destination))
	if err != nil || exists(down) {
		if err == nil {
			record("refused")
		}
		fmt.Fprintln(os.Stderr, "ssh: Connection refused")
		return 255
	}
	record("ssh " + strings.Join(args[:i+2], " "))
	tick := time.Tick(10 * time.Millisecond)
	for strings.Contains(command, "bundle.tar") && exists(holdCopy) {
		<-tick
	}
	fmt.Print("a login script's half line")
	code := serve(command, tick)
	if strings.Contains(command, "node.kit") && exists(cutCopy) {
		fmt.Fprintln(os.Stderr, "ssh: Broken pipe")
		return 255
	}
	return code
}

// serve runs a command behind pipes of its own, as sshd does. A dropped connection hangs up on all its processes.
func serve(command string, tick <-chan time.Time) int {
	cmd := exec.Command("sh", "-c", command)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Stdout = struct{ io.Writer }{os.Stdout}
	cmd.Stderr = struct{ io.Writer }{os.Stderr}
	stdin, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return 255
	}
	go func() {
		_, _ = io.Copy(unlessMute{stdin}, os.Stdin)
		if !exists(mute) {
			_ = stdin.Close()
		}
	}()
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for !exists(down) {
		select {
		case <-ended:
			record("session ended")
			return cmd.ProcessState.ExitCode()
		case <-tick:
		}
	}
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGHUP)
	fmt.Fprintln(os.Stderr, "ssh: Broken pipe")
	return 255
}

type unlessMute struct{ io.Writer }

func (w unlessMute) Write(p []byte) (int, error) {
	if exists(mute) {
		return len(p), nil
	}
	return w.Writer.Write(p)
}
