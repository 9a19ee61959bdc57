package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/kits"
	"github.com/kubeferry/kubeferry/pkg/node/internal/orders"
	"github.com/kubeferry/kubeferry/pkg/node/internal/remote"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// ClusterResult is how an operation on the whole cluster has ended or, in a dry run, what it would do.
type ClusterResult struct {
	// Operation is the command, such as "cluster load shop". It is empty if the cluster has had none.
	Operation string `json:"operation"`
	// State is "done", "failed", "cancelled" or, in a dry run, "planned".
	State string              `json:"state"`
	Nodes []ClusterNodeResult `json:"nodes"`
	// Next says what to do after a failure or a cancellation.
	Next string `json:"next,omitempty"`
	// Plan lists a dry run's stages in their order, and Changes are those of the node that it ran on.
	Plan    []string `json:"plan,omitempty"`
	Changes []Change `json:"changes,omitempty"`
}

// ClusterNodeResult is one node's end of an operation.
type ClusterNodeResult struct {
	Name string `json:"name"`
	// Result is "done", "failed", "not done", or "away" for a node that catches up when it returns.
	Result string `json:"result"`
	Error  string `json:"error,omitempty"`
}

// OK reports whether the operation has neither failed, on any node, nor been cancelled.
func (r *ClusterResult) OK() bool {
	failed := func(n ClusterNodeResult) bool { return n.Error != "" }
	return r.State != "failed" && r.State != "cancelled" && !slices.ContainsFunc(r.Nodes, failed)
}

// ClusterLoad is Load on every node, from the bundle at this control plane. Like the
// other operations on the cluster, it goes on if ctx ends, and the same call attaches to it again.
func ClusterLoad(ctx context.Context, source string, opts Options) (*ClusterResult, error) {
	return runOrder(ctx, host.Local(), orders.Load, source, opts)
}

// ClusterUnload is Unload on every node.
func ClusterUnload(ctx context.Context, name string, opts Options) (*ClusterResult, error) {
	return runOrder(ctx, host.Local(), orders.Unload, name, opts)
}

// ClusterUpgrade is Upgrade on every node, each with the bundle's own installer. Kit may name a folder of kits.
func ClusterUpgrade(ctx context.Context, source string, opts Options) (*ClusterResult, error) {
	return runOrder(ctx, host.Local(), orders.Upgrade, source, opts)
}

// ClusterAbortUpgrade is AbortUpgrade on every node.
func ClusterAbortUpgrade(ctx context.Context, opts Options) (*ClusterResult, error) {
	return runOrder(ctx, host.Local(), orders.Abort, "", opts)
}

// ClusterApply gives every node its own kit from the folder that Kit names.
func ClusterApply(ctx context.Context, opts Options) (*ClusterResult, error) {
	if opts.Kit == "" {
		return nil, errors.New("name the folder of kits")
	}
	return runOrder(ctx, host.Local(), orders.Apply, "", opts)
}

// ClusterWait follows the cluster's latest operation to its end. It needs no bundle.
func ClusterWait(ctx context.Context, opts Options) (*ClusterResult, error) {
	return attach(ctx, host.Local(), "", opts)
}

// ClusterCancel stops the running operation. Each node first finishes, or undoes, a change that it has in hand.
func ClusterCancel(ctx context.Context, opts Options) (*ClusterResult, error) {
	return cancelOrder(ctx, host.Local(), opts)
}

// runOrder's operand is a bundle, or the name of one to unload.
func runOrder(
	ctx context.Context, h host.Host, kind orders.Kind, operand string, opts Options,
) (*ClusterResult, error) {
	openWithSource := func(s *session.Session) error {
		if err := openPlane(ctx, s); err != nil || kind != orders.Load && kind != orders.Upgrade {
			return err
		}
		return openSource(ctx, s, operand, opts)
	}
	var proposal remote.Proposal
	var findings bytes.Buffer
	preview, err := operate(ctx, h, opts.preview(&findings), func(s *session.Session) error {
		if err := openWithSource(s); err != nil {
			return err
		}
		d, err := draft(h, kind, operand, opts)
		if err == nil {
			proposal, err = remote.Propose(ctx, s, d)
		}
		return err
	})
	if err != nil {
		if opts.Progress != nil {
			_, _ = findings.WriteTo(opts.Progress)
		}
		return nil, err
	}
	if opts.DryRun {
		return planned(proposal, preview.Changes), nil
	}
	if !proposal.Placed {
		_, err = operate(ctx, h, opts, func(s *session.Session) (err error) {
			if err = openWithSource(s); err == nil {
				proposal.ID, err = remote.Place(ctx, s, proposal)
			}
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	return attach(ctx, h, proposal.ID, opts)
}

// preview holds its output back unless the user has asked for a dry run.
func (o Options) preview(held io.Writer) Options {
	if !o.DryRun {
		o.Progress = held
	}
	o.DryRun = true
	return o
}

func openPlane(ctx context.Context, s *session.Session) error {
	if err := s.RequireRecords(); err != nil {
		return err
	}
	return openNode(ctx, s, Options{}, cluster.ControlPlane)
}

func draft(h host.Host, kind orders.Kind, operand string, opts Options) (d remote.Draft, err error) {
	d.Request = orders.Request{
		Kind:    kind,
		Waive:   opts.Waive,
		Purge:   opts.Purge,
		NoHooks: opts.NoHooks,
		OnUse:   opts.PullOnUse,
		Timeout: opts.Timeout,
	}
	if kind == orders.Unload {
		d.Name = operand
	}
	if d.SiteValues, err = readValues(opts.Values); err != nil {
		return d, fmt.Errorf("--values: %w", err)
	}
	if opts.Kit != "" {
		d.AllKits, err = kits.ReadAll(h, opts.Kit, seal.Keys{Passphrase: opts.Passphrase})
	}
	return d, err
}

func planned(p remote.Proposal, changes []Change) *ClusterResult {
	r := &ClusterResult{Operation: p.String(), State: "planned", Plan: p.Plan(p.Off)}
	for _, c := range changes { // Each task of an upgrade finds what the earlier ones would have done.
		if !slices.Contains(r.Changes, c) {
			r.Changes = append(r.Changes, c)
		}
	}
	for _, n := range p.Nodes {
		result := remote.NodeStopped
		if slices.Contains(p.Off, n.Name) {
			result = remote.NodeAway
		}
		r.Nodes = append(r.Nodes, ClusterNodeResult{Name: n.Name, Result: result})
	}
	return r
}

var errDetached = errors.New("the operation goes on without this command; " +
	"follow it with `nodeinstall cluster wait`, or stop it with `nodeinstall cluster cancel`")

func attach(ctx context.Context, h host.Host, id string, opts Options) (*ClusterResult, error) {
	opts.DryRun = true
	result, err := withSession(ctx, h, opts, func(s *session.Session) (*ClusterResult, error) {
		if err := openPlane(ctx, s); err != nil {
			return nil, err
		}
		order, nodes, err := remote.Attach(ctx, s, id)
		r := &ClusterResult{State: order.Verdict(), Nodes: []ClusterNodeResult{}}
		if order.ID != "" {
			r.Operation = order.String()
			r.Next = order.Advice()
		}
		for _, n := range nodes {
			r.Nodes = append(r.Nodes, ClusterNodeResult(n))
		}
		return r, err
	})
	if ctx.Err() != nil {
		return nil, errDetached
	}
	return result, err
}

func cancelOrder(ctx context.Context, h host.Host, opts Options) (*ClusterResult, error) {
	id, err := withSession(ctx, h, opts, func(s *session.Session) (string, error) {
		if err := openPlane(ctx, s); err != nil {
			return "", err
		}
		latest, err := remote.Cancel(ctx, s)
		if err == nil && !latest.Cancelled {
			s.Out.Linef("note: no operation is running, so there is nothing to cancel")
		}
		return latest.ID, err
	})
	if err != nil {
		return nil, err
	}
	return attach(ctx, h, id, opts)
}
