package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/kubeferry/kubeferry/pkg/cluster"
)

var errInterrupted = errors.New("fleet was interrupted")

// run is one operation on a set of nodes. Each node is prepared (claimed and copied to), and then its command runs.
type run struct {
	operation
	// slots bounds how many nodes are prepared at once.
	slots chan struct{}
	// stopping ends when no more commands may start, and the running ones are to be told to stop.
	stopping context.Context
	stopAll  context.CancelCauseFunc
	// preparing counts the nodes that are neither prepared nor failed, and checking those whose claim is still to
	// be checked after that.
	preparing, checking sync.WaitGroup
}

// prepared is a node that is ready for its command. With no claim, an earlier run has already started that command.
type prepared struct {
	id    jobID
	claim *claim
}

func (op operation) runOn(ctx context.Context, c *cluster.Cluster, opts Options) ([]Outcome, error) {
	nodes, err := choose(c, opts.Nodes)
	if err != nil {
		return nil, err
	}
	parallel := len(nodes)
	if op.bundle != nil {
		parallel = cmp.Or(opts.Parallel, DefaultParallel)
	}
	u := &run{operation: op, slots: make(chan struct{}, max(1, parallel))}
	u.stopping, u.stopAll = context.WithCancelCause(context.WithoutCancel(ctx))
	defer u.stopAll(nil)
	disarm := context.AfterFunc(ctx, func() { u.stopAll(errInterrupted) })
	defer disarm()
	u.preparing.Add(len(nodes))
	u.checking.Add(len(nodes))
	return each(ctx, nodes, opts, u.onNode), nil
}

func (u *run) onNode(ctx context.Context, r *remote) (string, error) {
	p, err := u.prepare(ctx, r)
	if err != nil && ctx.Err() != nil {
		err = notStarted(errInterrupted)
	}
	u.noteFailure(ctx, r, err)
	u.preparing.Done()
	if err == nil {
		err = u.awaitOthers(r, p)
		u.noteFailure(ctx, r, err)
	}
	u.checking.Done()
	if err != nil {
		return "", err
	}
	if u.together {
		u.checking.Wait()
	}
	summary, err := u.execute(ctx, r, p)
	u.noteFailure(ctx, r, err)
	return strings.TrimPrefix(summary, r.node.Name+": "), err
}

// noteFailure stops the others if they would otherwise wait for hours for a node that is not coming.
func (u *run) noteFailure(ctx context.Context, r *remote, err error) {
	switch {
	case ctx.Err() != nil:
		u.stopAll(errInterrupted)
	case err != nil && u.allOrNone:
		u.stopAll(errors.New(r.node.Name + " failed"))
	}
}

func notStarted(cause error) error {
	return fmt.Errorf("not started, as %w; nothing was changed on this node", cause)
}

func (u *run) prepare(ctx context.Context, r *remote) (prepared, error) {
	u.slots <- struct{}{}
	defer func() { <-u.slots }()
	if ctx.Err() != nil {
		return prepared{}, ctx.Err()
	}
	packedKit, err := u.loadKit(r)
	if err != nil {
		return prepared{}, err
	}
	r.say("connecting")
	p, err := u.acquire(ctx, r, u.request(packedKit))
	// After another node's failure, connecting still shows every node that is out of reach. Copying is no use.
	if err != nil || p.claim == nil || u.bundle == nil || u.stopping.Err() != nil {
		return p, err
	}
	err = r.send(ctx, p.id, p.claim.has, u.bundle, packedKit)
	if err != nil {
		p.claim.release()
	}
	return p, err
}

// acquire claims a node, or finds the same command running there. It attaches to that one rather than wait for it,
// as the command may itself be waiting for a node that this run has yet to start.
func (u *run) acquire(ctx context.Context, r *remote, req request) (prepared, error) {
	for {
		c, err := r.claim(ctx, req)
		busy, isBusy := errors.AsType[*busyError](err)
		if !isBusy {
			return prepared{id: req.id, claim: c}, err
		}
		send := noSignal
		switch {
		case slices.Contains(u.replaces, busy.name):
			send = u.stop
		case busy.stopping:
		case busy.fingerprint == req.fingerprint:
			return prepared{id: busy.id}, nil
		default:
			return prepared{}, busy
		}
		r.say(fmt.Sprintf("waiting for the earlier `nodeinstall %s` to stop", busy.name))
		if err := r.attach(ctx, &job{id: busy.id}, send); err != nil {
			return prepared{}, fmt.Errorf("wait for the earlier `nodeinstall %s`: %w", busy.name, err)
		}
	}
}

// awaitOthers waits until the other nodes are prepared, if they must be, and checks that this one still is.
func (u *run) awaitOthers(r *remote, p prepared) error {
	if u.together {
		r.say("waiting for the other nodes to be ready")
		u.preparing.Wait()
	}
	if p.claim != nil && u.stopping.Err() == nil {
		return p.claim.check()
	}
	return nil
}

func (u *run) execute(ctx context.Context, r *remote, p prepared) (string, error) {
	cause := context.Cause(u.stopping)
	switch {
	case p.claim == nil && cause != nil && ctx.Err() == nil:
		// This run has started nothing here, so its failure is no reason to stop another's work.
		return "", fmt.Errorf("not followed, as %w; the earlier `nodeinstall %s` is still running here", cause, u.name)
	case p.claim == nil:
		r.say(fmt.Sprintf("following the `nodeinstall %s` that is already running", u.name))
	case cause != nil:
		p.claim.release()
		return "", notStarted(cause)
	case u.name == opReset && p.claim.has.installer == "":
		p.claim.release()
		return "not installed", nil
	default:
		p.claim.start()
	}
	return r.follow(ctx, u.stopping, p.id, u.stop)
}
