// Package fleet runs the node commands on all of a site's nodes, over the
// system's ssh, so that users' configuration, agents and host key checks apply.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/site"
)

// DefaultParallel is how many nodes are copied to at once when Options do not say.
const DefaultParallel = 10

// grace lets the nodes of a stopped upgrade notice that by themselves.
const grace = 15 * time.Second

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
func Up(ctx context.Context, source string, opts Options) ([]Outcome, error) {
	return deliver(ctx, "up", source, opts)
}

// Upgrade is Up for `nodeinstall upgrade`. It stops soon after any node fails.
func Upgrade(ctx context.Context, source string, opts Options) ([]Outcome, error) {
	return deliver(ctx, "upgrade", source, opts)
}

// Status runs `nodeinstall status` on each node.
func Status(ctx context.Context, opts Options) ([]Outcome, error) {
	return each(ctx, opts, func(ctx context.Context, r *remote) (string, error) {
		out, err := r.command(ctx, installed+" status --json")
		return summarize(out), err
	})
}

// Reset runs `nodeinstall reset` on each node that has it.
func Reset(ctx context.Context, opts Options) ([]Outcome, error) {
	return each(ctx, opts, func(ctx context.Context, r *remote) (string, error) {
		return r.command(ctx, "sh -c 'if [ -x "+installed+" ]; then exec "+installed+" reset --yes; else echo not installed; fi'")
	})
}

func deliver(ctx context.Context, verb, source string, opts Options) ([]Outcome, error) {
	b, err := archive.Open(ctx, source, opts.Network)
	if err != nil {
		return nil, err
	}
	c, err := site.Cluster(site.Options{Dir: opts.Site, Passphrase: opts.Passphrase})
	if err != nil {
		return nil, err
	}
	if len(c.Trust.Keys) > 0 { // The nodes check too, but only with the installer that this bundle brings.
		if err := b.CheckSignature(c.Trust.Keys...); err != nil {
			return nil, fmt.Errorf("trust.keys refuses %s: %w", source, err)
		}
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	slots := make(chan struct{}, max(1, cmp.Or(opts.Parallel, DefaultParallel)))
	return each(ctx, opts, func(ctx context.Context, r *remote) (summary string, err error) {
		slots <- struct{}{}
		command, err := r.send(ctx, b, verb)
		<-slots
		if err == nil {
			summary, err = r.command(ctx, command)
		}
		if err != nil && verb == "upgrade" {
			time.AfterFunc(grace, func() { stop(errors.New("stopped, as " + r.node.Name + " failed")) })
		}
		return strings.TrimPrefix(summary, r.node.Name+": "), err
	})
}

func each(ctx context.Context, opts Options, do func(context.Context, *remote) (string, error)) ([]Outcome, error) {
	c, err := site.Cluster(site.Options{Dir: opts.Site, Passphrase: opts.Passphrase})
	if err != nil {
		return nil, err
	}
	nodes, err := choose(c, opts.Nodes)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	lines := ui.New(opts.Progress).Lines(names)
	defer lines.Close()
	outcomes := make([]Outcome, len(nodes))
	var running sync.WaitGroup
	for i, n := range nodes {
		running.Go(func() {
			start, r := time.Now(), &remote{opts: opts, node: n, say: func(text string) { lines.Set(i, text) }}
			summary, err := do(ctx, r)
			outcomes[i] = Outcome{Node: n.Name, Summary: strings.TrimSpace(summary), Sent: r.sent, Seconds: time.Since(start).Seconds()}
			if err != nil {
				outcomes[i].Error = cmp.Or(context.Cause(ctx), err).Error()
				r.say("failed")
			} else {
				r.say("done")
			}
		})
	}
	running.Wait()
	return outcomes, nil
}

func choose(c *cluster.Cluster, names []string) ([]cluster.Node, error) {
	if len(names) == 0 {
		return c.Nodes, nil
	}
	var nodes []cluster.Node
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		i := slices.IndexFunc(c.Nodes, func(n cluster.Node) bool { return strings.EqualFold(n.Name, name) })
		if i < 0 {
			return nil, fmt.Errorf("cluster %s has no node %q", c.Name, name)
		}
		nodes = append(nodes, c.Nodes[i])
	}
	return nodes, nil
}
