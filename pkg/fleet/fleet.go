// Package fleet runs the node commands on all of a site's nodes, over the
// system's ssh, so that users' configuration, agents and host key checks apply.
//
// A command that changes a node runs there as a job, detached from SSH, so a
// lost connection never interrupts it. The desk claims the node, copies to it,
// starts the job and attaches to its log, as often as it takes.
package fleet

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/site"
)

// DefaultParallel is how many nodes are copied to at once when Options do not say.
const DefaultParallel = 10

// Options say which nodes to reach, and how.
type Options struct {
	// Site is the site folder, and Passphrase opens an encrypted one.
	Site       string
	Passphrase func() (string, error)
	// Nodes limits the run to some nodes.
	Nodes []string
	// User, if not root, needs sudo without a password.
	User       string
	SSHConfig  string
	SSHOptions []string
	// ByName connects to a node's name, for ssh's configuration to resolve.
	ByName bool
	// Parallel bounds the copying. The commands all run at once, as they wait for each other.
	Parallel int
	// Timeout and Waive are passed on to the nodes.
	Timeout  time.Duration
	Waive    []string
	Network  archive.Network
	Progress io.Writer
	// NewCluster makes Up pass --new-cluster to the nodes.
	NewCluster bool
	// Kits makes Upgrade send each node its kit too, as Up always does.
	Kits bool
}

// Outcome is what happened on one node. It succeeded if Error is empty.
type Outcome struct {
	Node    string  `json:"node"`
	Summary string  `json:"summary"`
	Error   string  `json:"error,omitempty"`
	Sent    int64   `json:"sentBytes"`
	Seconds float64 `json:"seconds"`
}

// Up sends each node the installer, its kit and the blobs that it lacks, and installs it.
// One node's failure does not affect the others. When ctx ends, the nodes are interrupted.
func Up(ctx context.Context, source string, opts Options) ([]Outcome, error) {
	op := operation{name: opUp, flags: opts.installFlags(), kits: true, newCluster: opts.NewCluster, stop: interrupt}
	return deliver(ctx, op, source, opts)
}

// Upgrade is Up for `nodeinstall upgrade`, but starts no node until all have their files. When a node fails or ctx
// ends, the others finish the task in hand and stop, and Upgrade waits for that.
func Upgrade(ctx context.Context, source string, opts Options) ([]Outcome, error) {
	op := operation{
		name: opUpgrade, flags: opts.installFlags(), kits: opts.Kits,
		stop: finishTask, together: true, allOrNone: true,
	}
	return deliver(ctx, op, source, opts)
}

// AbortUpgrade runs `nodeinstall upgrade --abort` on all nodes at once. An upgrade that fleet left running on a node
// is stopped first, after its task in hand. A node that cannot be reached does not hold the others back.
func AbortUpgrade(ctx context.Context, opts Options) ([]Outcome, error) {
	c, err := opts.cluster()
	if err != nil {
		return nil, err
	}
	op := operation{
		name: opAbort, flags: opts.timeoutFlag(),
		stop: finishTask, replaces: []operationName{opUpgrade}, together: true,
	}
	return op.runOn(ctx, c, opts)
}

// Status runs `nodeinstall status` on each node.
func Status(ctx context.Context, opts Options) ([]Outcome, error) {
	c, err := opts.cluster()
	if err != nil {
		return nil, err
	}
	nodes, err := choose(c, opts.Nodes)
	if err != nil {
		return nil, err
	}
	return each(ctx, nodes, opts, status), nil
}

// Reset runs `nodeinstall reset` on each node that has it, after interrupting any command that fleet left there.
func Reset(ctx context.Context, opts Options) ([]Outcome, error) {
	c, err := opts.cluster()
	if err != nil {
		return nil, err
	}
	op := operation{
		name: opReset, flags: []string{"--yes"},
		stop: interrupt, replaces: []operationName{opUp, opUpgrade, opAbort},
	}
	return op.runOn(ctx, c, opts)
}

func (o Options) cluster() (*cluster.Cluster, error) {
	return site.Cluster(site.Options{Dir: o.Site, Passphrase: o.Passphrase})
}

func (o Options) timeoutFlag() []string {
	if o.Timeout <= 0 {
		return nil
	}
	return []string{"--timeout", o.Timeout.String()}
}

func (o Options) installFlags() []string {
	flags := o.timeoutFlag()
	for _, name := range o.Waive {
		flags = append(flags, "--waive", name)
	}
	return flags
}

// deliver runs an operation with the bundle at source, if the site trusts it.
func deliver(ctx context.Context, op operation, source string, opts Options) ([]Outcome, error) {
	b, err := archive.Open(ctx, source, opts.Network)
	if err != nil {
		return nil, err
	}
	c, err := opts.cluster()
	if err != nil {
		return nil, err
	}
	if len(c.Trust.Keys) > 0 { // The nodes check too, but only with the installer that this bundle brings.
		if err := b.CheckSignature(c.Trust.Keys...); err != nil {
			return nil, fmt.Errorf("trust.keys refuses %s: %w", fetch.RedactSource(source), err)
		}
	}
	op.bundle = b
	return op.runOn(ctx, c, opts)
}

// nodeFunc does a command's work on one node, and returns a summary.
type nodeFunc func(context.Context, *remote) (string, error)

// each calls do for all nodes at once.
func each(ctx context.Context, nodes []cluster.Node, opts Options, do nodeFunc) []Outcome {
	var names []string
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	lines := ui.New(opts.Progress).Lines(names)
	defer lines.Close()
	outcomes := make([]Outcome, len(nodes))
	var running sync.WaitGroup
	for i, n := range nodes {
		r := &remote{opts: opts, node: n, say: func(text string) { lines.Set(i, text) }}
		running.Go(func() { outcomes[i] = outcome(ctx, r, do) })
	}
	running.Wait()
	return outcomes
}

func outcome(ctx context.Context, r *remote, do nodeFunc) Outcome {
	start := time.Now()
	summary, err := do(ctx, r)
	o := Outcome{Node: r.node.Name, Summary: strings.TrimSpace(summary), Sent: r.sent}
	o.Seconds = time.Since(start).Seconds()
	if err != nil {
		o.Error = err.Error()
		r.say("failed")
		return o
	}
	r.say("done")
	return o
}

func choose(c *cluster.Cluster, names []string) ([]cluster.Node, error) {
	if len(names) == 0 {
		return c.Nodes, nil
	}
	var nodes []cluster.Node
	for _, name := range slices.Sorted(slices.Values(names)) {
		i := slices.IndexFunc(c.Nodes, func(n cluster.Node) bool { return strings.EqualFold(n.Name, name) })
		if i < 0 {
			return nil, fmt.Errorf("cluster %s has no node %q", c.Name, name)
		}
		if !slices.ContainsFunc(nodes, func(n cluster.Node) bool { return n.Name == c.Nodes[i].Name }) {
			nodes = append(nodes, c.Nodes[i])
		}
	}
	return nodes, nil
}
