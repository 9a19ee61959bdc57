package plan

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/apps"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/etcdops"
	"github.com/kubeferry/kubeferry/pkg/node/internal/flagcheck"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/rollout"
)

const (
	urgentImages = "import the API server's images"
	otherImages  = "import images"
)

// startServices starts etcd and the daemons. On an installed node etcd goes
// first, as the others may need its lock. On a new one it goes last, so that
// the images unpack while it waits for its peers.
func (p *plan) startServices() []step.Step {
	s := p.s
	etcd := etcdops.Steps(s, p.node, p.opts.Etcd)
	if p.repairsEtcd() && s.State.Installed && s.State.Member.Origin == nil {
		// An etcd with the alarm CORRUPT grants no turn, which the steps that follow may need.
		etcd = slices.Insert(etcd, 1, etcdops.RepairStep(s, p.node))
	}
	if p.node.IsServer() {
		etcd = append(p.checkFlags(p.components.At(component.Store)...), etcd...)
		etcd = slices.Concat(etcd, p.quorumSteps(), p.eventsSteps())
	}
	var daemons []step.Step
	for _, c := range p.components.At(component.Daemon) {
		daemons = append(daemons, p.startSteps(c, "host")...)
		daemons = append(daemons, p.await(c, "host"))
	}
	if s.State.Installed {
		return slices.Concat(etcd, daemons, p.importSteps())
	}
	return slices.Concat(daemons, p.importSteps(), etcd)
}

func (p *plan) repairsEtcd() bool {
	return p.opts.Etcd.Rejoin && p.opts.Thorough && p.node.Has(cluster.Etcd)
}

func (p *plan) quorumSteps() []step.Step {
	s := p.s
	steps := []step.Step{etcdops.QuorumStep(s, p.node, p.opts.Etcd)}
	if p.repairsEtcd() {
		steps = append(steps, etcdops.RepairStep(s, p.node))
	}
	if s.TriesKit() && !s.Run.DryRun && p.node.Cluster.Etcd.ExtraArgs["quota-backend-bytes"] != "" {
		// The kit may raise a full etcd's quota, and all else that it changes needs the restart lock.
		steps = append(steps, etcdops.AlarmsStep(s, true))
	}
	if !s.State.Installed && !s.Run.DryRun {
		steps = append(steps, step.Step{
			Name:  "compare bundles and members with the cluster",
			Phase: "etcd",
			Apply: func(ctx context.Context) error {
				return s.UntilEtcd(ctx, "the cluster to admit this node", func(ctx context.Context, c etcd.Client) error {
					return record.Admit(ctx, s, c)
				})
			},
		})
	}
	return steps
}

// opens reports whether this node starts a new cluster's API server ahead of its
// other images. One node does: servers that start together each write the built-in roles.
func (p *plan) opens() bool {
	planes := p.node.Cluster.With(cluster.ControlPlane)
	return !p.s.State.Installed && len(planes) > 0 && planes[0].Name == p.node.Name &&
		slices.Contains(p.node.Kit.Site.Founders, p.node.Name)
}

func (p *plan) importSteps() []step.Step {
	if !p.node.Kubernetes() {
		return nil
	}
	s := p.s
	opens := p.opens()
	isApp := func(image bundles.Image) bool { return slices.Contains(s.State.AppRoots(), image.Bundle) }
	isUrgent := func(image bundles.Image) bool {
		return opens && (image.Component == "pause" || image.Component == config.APIServer)
	}
	urgent := apps.ImportStep(s, urgentImages, isUrgent)
	isExtra := func(image bundles.Image) bool { return catalog.ExtraOf(image.Component) != "" }
	others := apps.ImportStep(s, otherImages, func(image bundles.Image) bool {
		return !isUrgent(image) && !isApp(image) && !isExtra(image)
	})
	applications := apps.ImportStep(s, "import the applications' images", isApp)
	urgent.Background = true
	others.Background = true
	others.After = []string{urgentImages}
	applications.Optional = true
	steps := []step.Step{urgent, others, applications}
	if !slices.ContainsFunc(s.Bundles.Images(s.State.InUse()), isExtra) {
		return steps
	}
	// The kubelet does not wait for these. A pod that comes sooner gets its image from the node's bundle service.
	optional := apps.ImportStep(s, "import the extras' images", isExtra)
	optional.Background = true
	optional.After = []string{otherImages}
	optional.Optional = true
	return append(steps, optional)
}

// checkFlags asks the programs of a new node, which validate could not.
func (p *plan) checkFlags(components ...component.Component) []step.Step {
	s := p.s
	var steps []step.Step
	for _, c := range components {
		if len(c.Flags.Args) > 0 && !s.State.Installed && !s.Run.DryRun {
			steps = append(steps, step.Step{
				Name:  "check the flags of " + c.Name,
				Phase: "verify",
				Apply: func(ctx context.Context) error { return flagcheck.Check(ctx, s, s.State.Parts, c) },
			})
		}
	}
	return steps
}

func (p *plan) startSteps(c component.Component, phase string) []step.Step {
	start := rollout.Step(p.s, p.node, c, phase)
	switch c.Name {
	case component.BalancerName:
		start = p.holding(start)
	case component.KubeletName:
		start = p.withManifestsFolder(start)
	}
	return append(p.checkFlags(c), start)
}

// after has a list of steps wait for a background step.
func after(name string, steps []step.Step) []step.Step {
	steps[0].After = append(steps[0].After, name)
	return steps
}

func (p *plan) await(c component.Component, phase string) step.Step {
	return p.s.Run.Await(phase, readiness.Of(p.s, p.node, c))
}

// holding has a new control plane's balancer keep its kubelet's first requests
// waiting. Refused, they would back off for longer than the API takes to start.
func (p *plan) holding(start step.Step) step.Step {
	if !p.node.Has(cluster.ControlPlane) || p.s.Host.Exists(p.node.Cluster.Kubelet.DataDir+"/pods") {
		return start
	}
	apply := start.Apply
	start.Apply = func(ctx context.Context) error {
		if err := disk.Write(p.s.Host.Files, component.HoldFile, nil, 0o600); err != nil {
			return err
		}
		return apply(ctx)
	}
	return start
}

// withManifestsFolder lets the kubelet watch for static pods. If it finds no folder, it looks every 20 seconds.
func (p *plan) withManifestsFolder(start step.Step) step.Step {
	apply := start.Apply
	start.Apply = func(ctx context.Context) error {
		if err := p.s.Host.Files.MkdirAll(config.Manifests, 0o755); err != nil {
			return err
		}
		return apply(ctx)
	}
	return start
}

// startKubernetes starts the API server before its clients, which would otherwise crash and back off.
func (p *plan) startKubernetes() []step.Step {
	if !p.node.Kubernetes() {
		return nil
	}
	kubelet := p.components.Named(component.KubeletName)
	if !p.node.Has(cluster.ControlPlane) {
		steps := after(otherImages, p.startSteps(kubelet, "node"))
		if p.s.State.Installed { // Its pods should run even if the control plane is away.
			return steps
		}
		return append([]step.Step{p.admissionStep()}, steps...)
	}
	const phase = "control plane"
	startKubelet := p.startSteps(kubelet, phase)
	if !p.opens() { // A running cluster sends the kubelet pods at once.
		startKubelet = after(otherImages, startKubelet)
	}
	return slices.Concat(
		p.admitKeysSteps(),
		startKubelet,
		after(urgentImages, p.apiServerSteps(phase)),
		after(otherImages, p.startSteps(p.components.Named(config.ControllerManager), phase)),
		p.startSteps(p.components.Named(config.Scheduler), phase),
		p.checkFlags(p.components.At(component.InCluster)...))
}

// impatience is how long a renewal waits for a cluster whose other nodes may have expired too.
const impatience = 15 * time.Second

// revive starts whatever does not run, and then sees whether the cluster is there.
func (p *plan) revive(ctx context.Context) error {
	s := p.s
	// The static pods' files go before the kubelet, which would start the old ones.
	order := slices.Concat(p.components.At(component.Store), p.components.At(component.Daemon),
		p.components.At(component.ControlPlane), p.components.At(component.NodeAgent))
	for _, c := range order {
		running, _ := readiness.Running(ctx, s, c)
		cannotStart := c.Stage == component.Store && (!etcdops.HasData(s) || etcdops.IsFenced(s))
		if running && c.Guarded && p.node.IsServer() || cannotStart {
			continue
		}
		if err := s.Run.Run(ctx, rollout.Step(s, p.node, c, "host")); err != nil {
			return err
		}
	}
	probe := s.WithAPI(func(ctx context.Context, api kube.API) error { return api.Ready(ctx) })
	if p.node.IsServer() {
		probe = s.WithEtcd(func(ctx context.Context, c etcd.Client) error {
			_, err := c.Cluster(ctx)
			return err
		})
	}
	if s.Run.Until(ctx, step.Wait{For: "the cluster", Probe: probe, Limit: impatience}) != nil {
		return cmp.Or(context.Cause(ctx), ErrClusterAbsent)
	}
	return nil
}
