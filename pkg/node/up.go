package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/kubeferry/kubeferry/internal/node/preflight"
	"github.com/kubeferry/kubeferry/internal/rollout"
	"github.com/kubeferry/kubeferry/pkg/archive"
)

// Up makes this host the node that its kit describes, from the bundle at source.
// A host that has no kit and is given none becomes a cluster by itself.
func Up(ctx context.Context, source string, opts Options) (*Result, error) {
	return operate(ctx, opts, func(m *machine) error {
		if err := m.prepare(ctx, source); err != nil {
			return err
		}
		return m.install(ctx, variant{})
	})
}

// Repair mends every difference from the node's bundle and kit. It needs a
// source only if the node's own copy of the bundle is damaged too.
func Repair(ctx context.Context, source string, opts Options) (*Result, error) {
	return operate(ctx, opts, func(m *machine) error {
		if err := m.requireKit(); err != nil {
			return err
		}
		if source != "" {
			if err := m.openSource(ctx, source); err != nil {
				return err
			}
		}
		m.ledger.Thorough = true
		return m.reconcile(ctx, variant{})
	})
}

// reconcile converges an installed node on the bundles that it has.
func (m *machine) reconcile(ctx context.Context, v variant) error {
	if err := m.loadBundles(ctx); err != nil {
		return err
	}
	if err := m.converge(ctx, v); err != nil {
		return err
	}
	return m.finish(ctx)
}

// prepare settles the kit and the bundle, and changes nothing.
func (m *machine) prepare(ctx context.Context, source string) error {
	if err := m.takeKit(ctx); err != nil {
		return err
	}
	if err := m.openSource(ctx, source); err != nil {
		return err
	}
	if m.kit == nil {
		if err := m.makeOwnKit(ctx); err != nil {
			return err
		}
	}
	m.state.Waived = slices.Compact(slices.Sorted(slices.Values(append(m.state.Waived, m.opts.Waive...))))
	// Preflight reports a wrong platform, beside whatever else is wrong.
	if err := m.source.Contents.Complete(platform, m.node.Roles...); err != nil && slices.Contains(m.source.Contents.Platforms, platform) {
		return err
	}
	if err := errors.Join(m.loadBundles(ctx), m.checkSupply()); err != nil {
		return err
	}
	return m.adopt()
}

// adopt makes the source the node's bundle, if that takes no upgrade.
func (m *machine) adopt() error {
	s, root := &m.state, m.source.Digest()
	switch {
	case s.Target != "":
		return errors.New("this node is in the middle of an upgrade; run `nodeinstall upgrade` again to finish it, or `nodeinstall repair` to mend the node as it is")
	case s.Node != "" && m.release(s.Node) == m.release(root):
		return nil
	case s.Node != "":
		if err := sameCore(m.bundles[s.Node].Contents, m.source.Contents); err != nil {
			return err
		}
	}
	s.Previous, s.Etcd, s.ControlPlane, s.Node = s.Node, root, root, root
	return m.checkApps()
}

func sameCore(have, want *archive.Contents) error {
	const advice = "run `nodeinstall upgrade` with it on every node, or `nodeinstall reset` to start again"
	if have.Kubernetes != want.Kubernetes {
		return fmt.Errorf("this node runs Kubernetes %s, and the bundle has %s\n%s", have.Kubernetes, want.Kubernetes, advice)
	}
	core := func(c *archive.Contents) map[string]string {
		pins := map[string]string{}
		for _, f := range c.Files {
			if (f.Core || len(f.Provides) > 0) && f.Platform == platform && f.Name != "nodeinstall" {
				pins[f.Name] = f.SHA256
			}
		}
		for _, i := range c.Images {
			if i.Component != "" {
				pins[i.Component] = i.Root.Digest.String()
			}
		}
		return pins
	}
	wanted := core(want)
	for name, pin := range core(have) {
		if wanted[name] != pin {
			return fmt.Errorf("the bundle has another %s than this node, and that must change one node at a time\n%s", name, advice)
		}
	}
	return nil
}

func (m *machine) install(ctx context.Context, v variant) error {
	findings := m.preflight(ctx)
	for _, f := range findings {
		m.out.Linef("%s", f)
	}
	if err := preflight.Verdict(findings); err != nil {
		return err
	}
	return m.reconcile(ctx, v)
}

// finish records that the node is what its state says, and tells the cluster.
func (m *machine) finish(ctx context.Context) error {
	if m.opts.DryRun {
		return nil
	}
	m.state.Installed, m.state.Report.Epoch = true, m.kit.Site.Epoch
	if m.state.Target == "" {
		m.state.Report = rollout.Report{Target: m.release(m.state.Node).String(), Done: rollout.All(), Epoch: m.kit.Site.Epoch}
	}
	if err := errors.Join(os.RemoveAll(holdFile), m.tidy(ctx)); err != nil {
		return err
	}
	return m.post(ctx)
}
