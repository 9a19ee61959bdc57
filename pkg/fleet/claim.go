package fleet

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
)

// request is a command that is to run on a node.
type request struct {
	id   jobID
	name operationName
	args []string
	// fingerprint is the same for two requests that would do the same to the node.
	fingerprint string
	needsInbox  bool
}

// inventory is what a node already has.
type inventory struct {
	platform, os string
	// installer is the SHA-256 of the installed nodeinstall, if there is one.
	installer string
	blobs     []string
}

// claim is a node's lock, held by an open session. Unless the job is started, the node deletes all that was copied
// to it when that session ends or falls silent, so nothing depends on the desk's being there to clear up.
type claim struct {
	session *session
	has     inventory
}

// busyError says that a node is running the job of another run of fleet.
type busyError struct {
	id          jobID
	name        operationName
	fingerprint string
	// stopping is true if the job has been told to stop.
	stopping bool
}

func (e *busyError) Error() string {
	return fmt.Sprintf("this node is still running another `nodeinstall fleet %[1]s`; "+
		"to follow it, run that again with the same bundle, kits and flags, and press Ctrl-C there to stop it", e.name)
}

// claim takes the node for a request. It returns a *busyError if a job is running there.
func (r *remote) claim(ctx context.Context, req request) (*claim, error) {
	// The session outlives an interrupt, so that release can wait for the node to clear up.
	s, err := r.open(context.WithoutCancel(ctx), req.script())
	if err != nil {
		return nil, fmt.Errorf("could not run ssh: %w", err)
	}
	disarm := context.AfterFunc(ctx, s.kill)
	defer disarm()
	c := &claim{session: s}
	err = c.readAnswer(req.id)
	if err != nil {
		sshErr := s.close()
		return nil, errors.Join(err, sshErr)
	}
	go c.renew(limits.heartbeat)
	return c, nil
}

func (req request) script() string {
	arguments := "set -- " + shellquote.Join(req.args...) + "\n"
	inputs := variables{
		"runner":      req.id.script(arguments+runScript, nil),
		"description": req.fingerprint + " " + string(req.name),
		"silence":     strconv.FormatFloat(limits.silence.Seconds(), 'f', -1, 64),
		"needs_inbox": "",
	}
	if req.needsInbox {
		inputs["needs_inbox"] = "yes"
	}
	return req.id.script(claimScript, inputs)
}

func (c *claim) readAnswer(id jobID) error {
	architectures := strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64")
	for line := range c.session.lines {
		word, values := id.message(line)
		switch {
		case word == "machine" && len(values) > 0:
			c.has.platform = "linux/" + architectures.Replace(values[0])
		case word == "os" && len(values) > 0:
			c.has.os = values[0]
		case word == "installer" && len(values) > 0:
			c.has.installer = values[0]
		case word == "blobs":
			c.has.blobs = values
		case word == "ready":
			return nil
		case word == "busy" && len(values) > 3:
			name := operationName(strings.Join(values[3:], " "))
			stopping := values[1] == "stopping"
			return &busyError{id: jobID(values[0]), stopping: stopping, fingerprint: values[2], name: name}
		case word == "locked":
			return fmt.Errorf("another `nodeinstall fleet` is copying to this node; run this command again "+
				"when it has ended, or in %.0f seconds if it lost its connection", limits.silence.Seconds())
		}
	}
	return errors.New("could not run a command as root over ssh")
}

func (c *claim) renew(interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			c.session.write("wait\n")
		case <-c.session.ended:
			return
		}
	}
}

// check fails if the claim has been lost, and with it the copied files.
func (c *claim) check() error {
	if !c.session.hasEnded() {
		return nil
	}
	lost := errors.New("the connection was lost before the command started; run this command again")
	sshErr := c.session.close()
	return errors.Join(lost, sshErr)
}

// start hands the node's lock to the detached job. A lost connection leaves open whether the word arrived, so only
// attaching to the job can tell.
func (c *claim) start() {
	c.session.write("start\n")
	_ = c.session.close()
}

// release gives the node up, and waits for it to delete what was copied.
func (c *claim) release() {
	_ = c.session.close()
}
