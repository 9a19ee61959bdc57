// Package remote carries out the `cluster` commands. A control plane keeps the bundle and puts an order
// in the cluster's book. The control planes' agents give the turns, and each node's agent starts a job
// that runs the same code as the command for one node. No process leads, so any may die.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/orders"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const (
	// turnTimeout lets an upgrade wait for a node that is off over a weekend.
	turnTimeout = 7 * 24 * time.Hour
	// retryAfter is the pause before a task that could not be done yet is tried again.
	retryAfter = 5 * time.Second
)

// errLater leaves a task pending.
var errLater = errors.New("another command is changing this node")

// job is one run of the unit that carries out orders.
type job struct {
	host host.Host
	log  io.Writer
	// handedOver is true in the installer of an upgrade's bundle.
	handedOver bool
}

// Work does the node's pending assignments. Those that cannot be done yet stay pending.
func Work(ctx context.Context, h host.Host, log io.Writer) error {
	pending, err := session.PendingAssignments(h.Files)
	if err != nil {
		return err
	}
	finished, err := job{host: h, log: log}.doAll(ctx, pending)
	if !finished {
		parallel.Sleep(ctx, retryAfter)
	}
	return err
}

// TakeOver does the node's part in an upgrade, for the installer that has started this one.
// That one may be years older, so all they share is this call and the node's two files.
func TakeOver(ctx context.Context, h host.Host, log io.Writer) error {
	pending, err := session.PendingAssignments(h.Files)
	if err != nil {
		return err
	}
	pending = slices.DeleteFunc(pending, func(a orders.Assignment) bool { return !a.IsUpgrade() })
	_, err = job{host: h, log: log, handedOver: true}.doAll(ctx, pending)
	return err
}

func (j job) doAll(ctx context.Context, pending []orders.Assignment) (finished bool, _ error) {
	finished = true
	for _, a := range pending {
		ended, err := j.do(ctx, a)
		if err != nil {
			return false, err
		}
		finished = finished && ended
	}
	return finished, nil
}

// do reports whether the task has ended, well or badly. Its error is a failure to record that.
func (j job) do(ctx context.Context, a orders.Assignment) (ended bool, _ error) {
	out := &output{files: j.host.Files, log: j.log, order: a.ID}
	defer out.close()
	if !j.handedOver {
		fmt.Fprintf(out, "starting on `%s`\n", a.Request)
	}
	var err error
	if a.IsUpgrade() && !j.handedOver {
		err = j.handOver(ctx, a, out)
	} else {
		err = j.doHere(ctx, a, out)
	}
	switch {
	case errors.Is(err, errRecorded):
		return true, nil
	case ctx.Err() != nil || errors.Is(err, errPutOff):
		return false, nil
	case errors.Is(err, errWithdrawn):
		fmt.Fprintln(j.log, err)
		return true, nil
	case errors.Is(err, errLater) || errors.Is(err, bundles.ErrUnavailable):
		out.postpone(err)
		return false, nil
	}
	outcome := orders.Outcome{ID: a.ID, Task: a.Task}
	if err != nil {
		outcome.Error = err.Error()
		fmt.Fprintf(j.log, "%s failed: %v\n", a.Request, err)
	}
	if restarts(a) { // It has rolled back if it could, and `status` says what is left.
		if err := session.SaveUnsettled(j.host.Files, nil); err != nil || a.Task == orders.Settle {
			return true, err
		}
	}
	return true, session.SaveOutcome(j.host.Files, a.Subject(), outcome)
}

// restarts reports whether a task may leave the node with a restart that is not proven.
func restarts(a orders.Assignment) bool {
	return a.Task != orders.Copy && (a.Kind == orders.Apply || a.IsUpgrade())
}

func (j job) open(ctx context.Context, a orders.Assignment, out io.Writer) (*session.Session, error) {
	timeout := cmp.Or(a.Timeout, session.DefaultTimeout)
	slack := step.Slack(timeout.Seconds() / session.DefaultTimeout.Seconds())
	opts := session.Options{Progress: out, Timeout: timeout, Slack: slack}
	if a.Kind == orders.Upgrade && a.Task != orders.Settle { // An upgrade bounds the waits within its tasks itself.
		opts.Timeout = turnTimeout
	}
	s, err := session.Open(ctx, j.host, opts)
	if err != nil {
		return nil, err
	}
	if err := mayWork(s, a); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func mayWork(s *session.Session, a orders.Assignment) error {
	if err := cmp.Or(s.Require(), s.RequireRecords()); err != nil {
		return err
	}
	if !s.Kit.Cluster.AllowsRemoteOperations() && !hasKit(s, a) { // That kit may be what switched them off.
		return errSwitchedOff
	}
	return nil
}

var errSwitchedOff = step.Advise(errors.New("its kit has remoteOperations: false"),
	"use the commands for one node, or `nodeinstall fleet`")

func (j job) doHere(ctx context.Context, a orders.Assignment, out io.Writer) error {
	unlock, err := session.LockUnlessWanted(j.host.Files)
	if errors.Is(err, disk.ErrLocked) {
		return errLater
	}
	if err != nil {
		return err
	}
	defer unlock()
	s, err := j.open(ctx, a, out)
	if err != nil {
		return err
	}
	defer s.Close()
	if restarts(a) && a.Task != orders.Settle {
		if err := session.SaveUnsettled(j.host.Files, &orders.Request{Kind: a.Kind, Name: a.Name}); err != nil {
			return err
		}
	}
	ctx, withdrawn, stop := j.supervise(ctx, a)
	defer stop()
	err = record.Refresh(ctx, s)
	if err == nil {
		err = s.LoadBundles(ctx)
	}
	if err == nil {
		err = task{Assignment: a, s: s, withdrawn: withdrawn}.run(ctx)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
