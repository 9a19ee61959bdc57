package fleet

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// signal is how a job is asked to stop.
type signal string

const (
	noSignal signal = ""
	// interrupt makes nodeinstall exit as it does on Ctrl-C.
	interrupt signal = "TERM"
	// finishTask makes an upgrade exit as soon as it is only waiting, and never in the middle of a task.
	finishTask signal = "USR1"
)

// job is a detached command on a node, and what the desk has seen of it.
type job struct {
	id  jobID
	log []string
	// contact is when a connection to the job was last known to work.
	contact time.Time
	// signalled is true once the node has been asked to stop the job.
	signalled bool
	// exitCode is empty for a job that ended without leaving one.
	exitCode string
	output   string
}

// follow shows a job's log until it ends, through any lost connections, and returns its output. When stop ends, the
// job is sent a signal and is still followed, as it may have a task to finish.
func (r *remote) follow(ctx, stop context.Context, id jobID, sig signal) (string, error) {
	j := &job{id: id, contact: time.Now()}
	for {
		attempt, send := stop, noSignal
		if stop.Err() != nil {
			r.say(fmt.Sprintf("asking it to stop: %v", context.Cause(stop)))
			attempt, send = context.WithoutCancel(stop), sig
		}
		err := r.attach(attempt, j, send)
		if err == nil {
			return j.output, j.verdict(context.Cause(stop))
		}
		if attempt.Err() != nil {
			continue
		}
		if time.Since(j.contact) > reconnectLimit(ctx) {
			return "", fmt.Errorf("lost the connection, and could not connect again: %w\n"+
				"the command may still be running there; run this command again to follow it", err)
		}
		r.say("lost the connection; the command goes on, and fleet is connecting again")
		time.Sleep(limits.retry)
	}
}

func reconnectLimit(ctx context.Context) time.Duration {
	if ctx.Err() != nil {
		return limits.reconnectInterrupted
	}
	return limits.reconnect
}

// attach follows a job over one connection, from the first line not yet seen. It returns nil if the job has ended.
func (r *remote) attach(ctx context.Context, j *job, send signal) error {
	inputs := variables{"signal": string(send), "first_line": strconv.Itoa(len(j.log) + 1)}
	s, err := r.open(ctx, j.id.script(attachScript, inputs))
	if err != nil {
		return err
	}
	ended := false
	if j.readGreeting(s) {
		j.signalled = j.signalled || send != noSignal
		ended = j.readLog(s, r.say) && j.readOutput(s)
		j.contact = time.Now()
	}
	err = s.close()
	switch {
	case ended:
		return nil
	case err != nil:
		return err
	}
	return errors.New("ssh ended before the command did")
}

// readGreeting skips what login scripts print. Like the other parts' readers, it reports whether its part was whole.
func (j *job) readGreeting(s *session) bool {
	for line := range s.lines {
		word, _ := j.id.message(line)
		if word == "attached" {
			return true
		}
	}
	return false
}

func (j *job) readLog(s *session, say func(string)) bool {
	for line := range s.lines {
		word, values := j.id.message(line)
		if word == "exit" {
			j.exitCode = strings.Join(values, "")
			return true
		}
		j.log = append(j.log, line)
		if line != "" {
			say(line)
		}
	}
	return false
}

func (j *job) readOutput(s *session) bool {
	var output []string
	for line := range s.lines {
		word, _ := j.id.message(line)
		if word == "end" {
			j.output = strings.Join(output, "\n")
			return true
		}
		output = append(output, line)
	}
	return false
}

// verdict returns an ended job's error. A job that was told to stop keeps its own words, as it may also have failed.
func (j *job) verdict(whyStopped error) error {
	if j.exitCode == "0" {
		return nil
	}
	said := diagnosis(strings.Join(j.log, "\n"))
	if j.exitCode == "" {
		const cause = "the command left no result: it never started, it was killed, or the node restarted; " +
			"run this command again"
		return errors.New(strings.TrimSpace(said + "\n" + cause))
	}
	if j.signalled {
		return fmt.Errorf("stopped, as %w\n%s (exit status %s)", whyStopped, said, j.exitCode)
	}
	return fmt.Errorf("%s (exit status %s)", said, j.exitCode)
}
