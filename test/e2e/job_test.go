//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/kubeferry/kubeferry/test/rig"
)

// job is commands that run on a host in the background.
type job struct {
	w              *world
	host, commands string
	kill           context.CancelFunc
	done           chan struct{}
	err            error

	mu  sync.Mutex
	out []byte
	// trigger is called with all the output so far, whenever there is more.
	trigger func(j *job, out string)
}

func (w *world) start(host, commands string) *job { return w.startWith(host, commands, nil) }

func (w *world) startWith(host, commands string, trigger func(*job, string)) *job {
	ctx, kill := context.WithTimeout(w.Context(), 3*w.patience())
	j := &job{w: w, host: host, commands: commands, kill: kill, done: make(chan struct{}), trigger: trigger}
	cmd := w.lab.Host(host).Command(ctx, "sh", "-c", `not() { if "$@"; then return 1; fi; }; `+rig.Script(commands)) // set -e passes over a "!".
	cmd.Stdout, cmd.Stderr = j, j
	transcribe(host, "$ "+commands)
	go func() {
		defer close(j.done)
		defer kill()
		j.err = cmd.Run()
		w.noSecrets(j.output())
	}()
	w.Cleanup(func() {
		select {
		case <-j.done:
		default:
			kill()
			<-j.done
		}
		if w.Failed() && j.err != nil && strings.Contains(j.err.Error(), "killed") {
			w.Logf("%s was running %s:\n%s", host, commands, j.output())
		}
	})
	return j
}

func (j *job) Write(p []byte) (int, error) {
	transcribe(j.host, string(p))
	j.mu.Lock()
	j.out = append(j.out, p...)
	j.mu.Unlock()
	if j.trigger != nil {
		j.trigger(j, j.output())
	}
	return len(p), nil
}

func (j *job) output() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return string(j.out)
}

func (j *job) wait() string {
	j.w.Helper()
	if <-j.done; j.err != nil {
		j.w.Fatalf("%s: %s: %v\n%s", j.host, j.commands, j.err, j.output())
	}
	return j.output()
}

func (j *job) fails(texts ...string) {
	j.w.Helper()
	if <-j.done; j.err == nil {
		j.w.Fatalf("%s: %s succeeded:\n%s", j.host, j.commands, j.output())
	}
	j.w.contains(j.output(), texts...)
}

// prints waits until the job has printed a text.
func (j *job) prints(text string) {
	j.w.Helper()
	j.w.eventually(j.host+" printing "+text, func() error {
		select {
		case <-j.done:
			j.w.contains(j.output(), text)
		default:
		}
		if !strings.Contains(j.output(), text) {
			return fmt.Errorf("it has printed:\n%s", j.output())
		}
		return nil
	})
}

// transcribe appends to the file that TRANSCRIPT names, for watching a test as it runs.
func transcribe(host, text string) {
	f, err := os.OpenFile(os.Getenv("TRANSCRIPT"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return
	}
	defer f.Close()
	for line := range strings.Lines(text) {
		fmt.Fprintln(f, time.Now().Format("15:04:05.00"), host, strings.TrimRight(line, "\n"))
	}
}
