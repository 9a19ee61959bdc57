// Package teardown undoes an install. It works whichever of the node's records are lost.
package teardown

import (
	"context"
	"path"
	"slices"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/containerd"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/etcdops"
	"github.com/kubeferry/kubeferry/pkg/node/internal/events"
	"github.com/kubeferry/kubeferry/pkg/node/internal/hostprep"
	"github.com/kubeferry/kubeferry/pkg/node/internal/plan"
	"github.com/kubeferry/kubeferry/pkg/node/internal/rollout"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

type teardown struct {
	s    *session.Session
	node desired.Node
	// owned says what is the programs' own in the folders that the site may share.
	owned ledger.Owned
}

// Run resets the host.
func Run(ctx context.Context, s *session.Session) error {
	if len(records(s.Host)) == 0 && s.Lost == (session.Lost{}) {
		return nil
	}
	_ = s.Bundles.Load(ctx, s.State.InUse()...) // They only name the programs, for a ledger that is lost.
	n, err := describe(s)
	if err != nil {
		return err
	}
	if s.Lost.Ledger {
		plan.AssumeLedger(s, n)
	}
	t := &teardown{s: s, node: n}
	_, t.owned = component.All(n).Folders()
	if err := s.Run.Run(ctx, t.steps()...); err != nil {
		return err
	}
	noteKeptData(s)
	return nil
}

// noteKeptData asks every possible component, as data outlasts the extra that made it.
func noteKeptData(s *session.Session) {
	for _, c := range component.Possible() {
		for _, dir := range c.DataFolders {
			if names, _ := s.Host.Files.ReadDir(dir); len(names) > 0 {
				s.Out.Linef("note: the data of %s stays in %s; delete it once nobody needs it", c.Name, dir)
			}
		}
	}
}

func always(name string, apply func(context.Context) error) step.Step {
	return step.Step{Name: name, Phase: "reset", Apply: apply}
}

func (t *teardown) steps() []step.Step {
	s := t.s
	var steps []step.Step
	if s.Lost.Ledger { // The next run could not tell what it was from, once the units are gone.
		steps = append(steps, always("rebuild the ledger", func(context.Context) error {
			_ = s.Ledger.Save() // A full disk must not stop a reset.
			return nil
		}))
	}
	// A host whose install stopped early has units of that name only if they are someone else's.
	if len(s.Ledger.Group(component.UnitsGroup)) > 0 {
		steps = append(steps, always("stop the pods and services", t.stopAll))
		if t.node.Has(cluster.Etcd) {
			steps = append(steps, always("move etcd's data aside", func(context.Context) error {
				return etcdops.MoveAside(s, t.node.Cluster)
			}))
		}
		if events.HasData(s.Host, t.node.Cluster) {
			steps = append(steps, always("delete the events", func(ctx context.Context) error {
				return events.Erase(ctx, s.Host, t.node.Cluster)
			}))
		}
		if t.node.Kubernetes() {
			steps = append(steps, always("remove the pod network and its rules", func(ctx context.Context) error {
				return hostprep.ClearPodNetwork(ctx, s, t.node)
			}))
		}
	}
	if s.Host.Exists(session.SiteDir) {
		steps = append(steps, always("move the site folder aside", t.keepSite))
	}
	files := always("remove the files", t.removeFiles)
	files.Check = t.listFiles
	settings := always("restore the host's settings", func(ctx context.Context) error {
		return hostprep.RestoreSettings(ctx, s, t.node)
	})
	return append(steps, settings, files)
}

func (t *teardown) stopAll(ctx context.Context) error {
	h := t.s.Host
	t.handOver(ctx)
	if err := h.Files.RemoveAll(component.EtcdFirstStart); err != nil {
		return err
	}
	var units []string
	for _, file := range t.s.Ledger.Group(component.UnitsGroup) {
		units = append(units, path.Base(file))
	}
	// containerd goes last, as it must take the pods down.
	others := slices.DeleteFunc(slices.Clone(units), func(unit string) bool { return unit == config.Containerd })
	if err := stop(ctx, h, others...); err != nil {
		return err
	}
	if t.node.Kubernetes() {
		if err := t.stopContainers(ctx); err != nil {
			return err
		}
	}
	for _, unit := range units {
		h.Units.Forget(ctx, unit)
	}
	return nil
}

func stop(ctx context.Context, h host.Host, units ...string) error {
	for _, unit := range units {
		if err := h.Units.Stop(ctx, unit); err != nil {
			return err
		}
	}
	return nil
}

// handOver spares the other members an election, if they answer at once.
func (t *teardown) handOver(ctx context.Context) {
	if t.s.Kit == nil || !t.node.Has(cluster.Etcd) || len(t.node.Others(cluster.Etcd)) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	_ = t.s.WithEtcd(func(ctx context.Context, c etcd.Client) error {
		current, err := c.Cluster(ctx)
		rollout.HandOver(ctx, c, current, t.node.Address)
		return err
	})(ctx)
}

func (t *teardown) stopContainers(ctx context.Context) error {
	h := t.s.Host
	if h.Runtime.Ready(ctx) == nil {
		if err := h.Runtime.RemovePods(ctx, containerd.AllPods); err != nil {
			t.s.Out.Linef("note: ending the pods by force: %v", err)
		}
	}
	scopes, err := h.Units.Active(ctx, "cri-containerd-*.scope")
	if err != nil {
		return err
	}
	for _, unit := range append(scopes, config.Containerd) { // Its shims outlive a plain stop.
		h.Units.Kill(ctx, unit)
	}
	return stop(ctx, h, config.Containerd, "kubepods.slice")
}
