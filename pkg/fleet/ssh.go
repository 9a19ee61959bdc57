package fleet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// asRoot runs its argument as a script, through sudo unless it is root already.
const asRoot = `if [ "$(id -u)" = 0 ]; then exec sh -c "$0"; else exec sudo -n sh -c "$0"; fi`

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

// run runs a script as root, shows what it says on the way, and returns its output.
func (r *remote) run(ctx context.Context, script string, stdin io.Reader) (string, error) {
	var out bytes.Buffer
	said := &progress{say: r.say}
	cmd := exec.CommandContext(ctx, "ssh", r.sshArgs(script)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdin, &out, said, 5*time.Second
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		text := said.all.String()
		if i := strings.LastIndex("\n"+text, "\nnodeinstall: "); i >= 0 && !strings.Contains(text[i:], "preflight") {
			text = text[i:]
		}
		err = fmt.Errorf("%s (%w)", host.Tail(text, 30), err)
	}
	return out.String(), err
}

// command runs a node command, which is interrupted if the connection ends.
func (r *remote) command(ctx context.Context, command string) (string, error) {
	held, holder, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer held.Close()
	defer holder.Close()
	return r.run(ctx, `exec 3<&0; `+command+` & pid=$!; (read -r _ <&3; kill $pid) >/dev/null 2>&1 & watcher=$!; wait $pid; code=$?; kill $watcher 2>/dev/null; exit $code`, held)
}

// progress passes on each whole line that is written to it.
type progress struct {
	say   func(string)
	all   bytes.Buffer
	shown int
}

func (p *progress) Write(data []byte) (int, error) {
	p.all.Write(data)
	for line := range bytes.Lines(p.all.Bytes()[p.shown:]) {
		if bytes.HasSuffix(line, []byte("\n")) {
			p.shown += len(line)
			p.say(strings.TrimRight(string(line), "\r\n"))
		}
	}
	return len(data), nil
}
