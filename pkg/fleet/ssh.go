package fleet

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// asRoot runs its argument as a script, through sudo unless it is root already.
const asRoot = `if [ "$(id -u)" = 0 ]; then exec sh -c "$0"; else exec sudo -n sh -c "$0"; fi`

// timing is how patient fleet is with a connection.
type timing struct {
	// A claim is renewed at every heartbeat, and a node drops one that is silent.
	heartbeat, silence time.Duration
	// A lost connection is tried again at every retry, until reconnect has passed: less, after an interrupt.
	retry, reconnect, reconnectInterrupted time.Duration
	// hangUp is how long a script has to end once its input is closed.
	hangUp time.Duration
}

var limits = timing{
	heartbeat:            10 * time.Second,
	silence:              time.Minute,
	retry:                2 * time.Second,
	reconnect:            10 * time.Minute,
	reconnectInterrupted: 20 * time.Second,
	hangUp:               30 * time.Second,
}

// remote is one node at the far end of ssh.
type remote struct {
	opts Options
	node cluster.Node
	say  func(string)
	sent int64
}

func (r *remote) sshArgs(script string) []string {
	var args []string
	if r.opts.SSHConfig != "" {
		args = append(args, "-F", r.opts.SSHConfig)
	}
	if r.opts.User != "" {
		args = append(args, "-l", r.opts.User)
	}
	// ssh takes an option's first value, so the user's win. Prompts from many nodes at once could not be answered.
	for _, option := range append(slices.Clip(r.opts.SSHOptions), "BatchMode=yes", "ConnectTimeout=15", "ServerAliveInterval=15") {
		args = append(args, "-o", option)
	}
	destination := r.node.Address
	if r.opts.ByName {
		destination = r.node.Name
	}
	return append(args, "-T", "--", destination, shellquote.Join("sh", "-c", asRoot, script))
}

func (r *remote) ssh(ctx context.Context, script string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "ssh", r.sshArgs(script)...)
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// run runs a one-line script as root, and returns its output.
func (r *remote) run(ctx context.Context, script string, stdin io.Reader) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := r.ssh(ctx, script)
	cmd.Stdin = stdin
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()
	return stdout.String(), explain(err, stderr.String())
}

// explain adds to a process's exit status what it said about its failure.
func explain(err error, stderr string) error {
	_, exited := errors.AsType[*exec.ExitError](err)
	if !exited {
		return err
	}
	if strings.Contains(stderr, "must have a tty") { // A terminal would garble the bundle on its way.
		stderr += "sudo has requiretty set; on the node, add `Defaults:USER !requiretty` for your user with `visudo`"
	}
	return fmt.Errorf("%s (%w)", diagnosis(stderr), err)
}

// diagnosis picks nodeinstall's error out of a log. Preflight's findings come before that error, so they are kept.
func diagnosis(log string) string {
	i := strings.LastIndex("\n"+log, "\nnodeinstall: ")
	if i >= 0 && !strings.Contains(log[i:], "preflight") {
		log = log[i:]
	}
	return ui.Tail(log, 30)
}

// session is a script that is running as root on a node, with its input and output open.
type session struct {
	stdin  io.WriteCloser
	stdout *bufio.Reader
	kill   context.CancelFunc
	// ended is closed when ssh has exited, and err is set.
	ended chan struct{}
	err   error
}

// open starts a script of any length. It travels on standard input, so the user's login shell, which may not be a
// POSIX one, never parses it. The braces keep a script that was cut short from running at all.
func (r *remote) open(ctx context.Context, script string) (*session, error) {
	script = "{\n" + script + "\n}"
	ctx, kill := context.WithCancel(ctx)
	cmd := r.ssh(ctx, fmt.Sprintf(`eval "$(dd bs=1 count=%d 2>/dev/null)"`, len(script)))
	reader, writer := io.Pipe()
	var stderr bytes.Buffer
	cmd.Stdout = writer
	cmd.Stderr = &stderr
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		kill()
		return nil, err
	}
	s := &session{stdin: stdin, stdout: bufio.NewReader(reader), kill: kill, ended: make(chan struct{})}
	go func() {
		err := cmd.Wait()
		s.err = explain(err, stderr.String())
		close(s.ended)
		_ = writer.Close()
	}()
	s.write(script)
	return s, nil
}

// write sends text to the script. It fails only if ssh has exited, which close reports.
func (s *session) write(text string) {
	_, _ = io.WriteString(s.stdin, text)
}

// lines yields each whole line of output. Half a line before a lost connection is dropped.
func (s *session) lines(yield func(string) bool) {
	for {
		line, err := s.stdout.ReadString('\n')
		if err != nil || !yield(strings.TrimRight(line, "\r\n")) {
			return
		}
	}
}

func (s *session) hasEnded() bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}

// close ends the script's input, waits for it to exit, and returns how ssh ended.
func (s *session) close() error {
	defer s.kill()
	timer := time.AfterFunc(limits.hangUp, s.kill)
	defer timer.Stop()
	_ = s.stdin.Close()
	_, _ = io.Copy(io.Discard, s.stdout)
	<-s.ended
	return s.err
}
