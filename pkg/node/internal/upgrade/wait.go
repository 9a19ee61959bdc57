package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/health"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/turns"
)

// failureSeparator ends each node's entry in Progress.Failed.
const failureSeparator = "; "

// ErrStopped is the end of an upgrade whose Stop was closed.
var ErrStopped = errors.New("the upgrade was told to stop, and no task was cut short")

var errStopped = step.Advise(ErrStopped, "to go on, run `nodeinstall upgrade BUNDLE` on every node again")

// view is one look at an upgrade.
type view struct {
	record.Progress
	turns []turns.Turn
	// blocked says why a drain has not finished.
	blocked error
}

func (u *upgrade) viewOf(nodes []turns.Node) view {
	open, failed := turns.Next(nodes, u.target, u.s.Kit.Cluster.Upgrade.Batch)
	v := view{Progress: record.Progress{Target: u.target}, turns: open}
	for _, n := range failed {
		v.Failed += fmt.Sprintf("on %s, %s%s", n.Name, n.Report.Failed, failureSeparator)
	}
	if len(open) == 0 {
		return v
	}
	var names []string
	for _, t := range open[:min(len(open), 10)] {
		names = append(names, t.Node)
	}
	v.Waiting = fmt.Sprintf("it is the turn of %s (%s)", strings.Join(names, ", "), open[0].Task)
	if !u.opts.Ordered {
		v.Waiting += "; `nodeinstall upgrade` must be running there"
	} else if open[0].Task == turns.Kubelet {
		v.Waiting += ", which starts with a drain"
	}
	return v
}

// await returns when a task is this node's to do or, with no task, when every node is done.
func (u *upgrade) await(ctx context.Context, what string, task turns.Task) error {
	err := u.s.Run.Until(ctx, step.Wait{For: what, Probe: func(ctx context.Context) error {
		select {
		case <-u.opts.Stop:
			return step.Fatal(errStopped)
		default:
			return u.isTurn(ctx, task)
		}
	}})
	if errors.Is(err, errStopped) {
		u.stopOthers(ctx, "the command was stopped", nil)
	}
	if errors.Is(err, errStopped) && u.opts.Ordered {
		return ErrStopped
	}
	return err
}

func (u *upgrade) isTurn(ctx context.Context, task turns.Task) error {
	if err := record.Refresh(ctx, u.s); err != nil { // A dead server may have been removed meanwhile.
		return step.Fatal(err)
	}
	if err := u.s.Save(); err != nil { // The bundle service refuses a removed node by what is stored.
		return err
	}
	v, err := u.observe(ctx, task)
	if err != nil {
		return err
	}
	if err := u.judgeFailures(v.Failed); err != nil {
		return err
	}
	mine := slices.Contains(v.turns, turns.Turn{Node: u.s.Kit.Node.Name, Task: task})
	switch {
	case task == "" && len(v.turns) == 0:
		return nil
	case task == turns.Kubelet && u.drained(ctx):
		return nil
	case task != turns.Kubelet && mine:
		return health.Servers(ctx, u.s) // Another may have lost power since its own turn.
	case mine:
		return errors.Join(errors.New("it is this node's turn, and a control plane has yet to drain it"), v.blocked)
	case v.Waiting == "":
		return errors.New("no control plane has started this upgrade")
	}
	return errors.Join(errors.New(v.Waiting), v.blocked)
}

// judgeFailures waits out the failures that were there when this run began, and ends the run at a new one.
func (u *upgrade) judgeFailures(text string) error {
	failures := map[string]bool{}
	for failure := range strings.SplitAfterSeq(text, failureSeparator) {
		if failure == "" {
			continue
		}
		if u.stale != nil && !u.stale[failure] {
			cause := fmt.Errorf("the upgrade has stopped: %sits output there has the cause", failure)
			return step.Fatal(step.Advise(cause, "%s", u.waysOut()))
		}
		failures[failure] = true
	}
	u.stale = failures
	if len(failures) > 0 {
		return fmt.Errorf("%srun `nodeinstall upgrade` there again", text)
	}
	return nil
}

func (u *upgrade) observe(ctx context.Context, task turns.Task) (view, error) {
	switch {
	case u.s.Kit.Node.Has(cluster.ControlPlane):
		return u.coordinate(ctx)
	case task != turns.Kubelet:
		reports, err := record.ReadReports(ctx, u.s)
		return u.viewOf(append(reports.Nodes, turns.Node{Name: record.AllWorkers, Report: reports.Relayed})), err
	}
	r, err := record.Fetch(ctx, u.s)
	if r.Rollout.Target != u.target {
		return view{}, err
	}
	return view{Progress: r.Rollout}, err
}

func (u *upgrade) drained(ctx context.Context) bool {
	api, err := u.s.Clients.API()
	if err != nil {
		return false
	}
	node, err := api.Node(ctx, u.s.Kit.Node.Name)
	return err == nil && node.Annotations[turnAnnotation] == u.target
}
