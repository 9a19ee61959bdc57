package plan

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/apps"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/etcdops"
	"github.com/kubeferry/kubeferry/pkg/node/internal/extras"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// joinCluster takes a node whose programs run to Ready, with the cluster's DNS answering it.
func (p *plan) joinCluster() []step.Step {
	s := p.s
	var steps []step.Step
	if p.node.IsServer() {
		if !s.Run.DryRun { // `status` has more to say of alarms.
			setsQuota := p.node.Cluster.Etcd.ExtraArgs["quota-backend-bytes"] != ""
			steps = append(steps, etcdops.AlarmsStep(s, setsQuota && !p.opts.Thorough))
		}
		steps = append(steps, record.PublishStep(s, p.opts.Upgrade))
	}
	if p.node.Has(cluster.ControlPlane) {
		steps = append(steps,
			p.coreObjects().Step(s),
			p.await(p.components.Named(config.ControllerManager), "control plane"),
			p.await(p.components.Named(config.Scheduler), "control plane"))
	}
	if p.node.Kubernetes() {
		steps = slices.Concat(steps, p.podNetworkSteps(), p.controlPlaneDuties(), []step.Step{
			s.Run.Await("node", readiness.NodeReady(s, p.node)),
		})
	}
	if p.node.Kubernetes() && !p.opts.SkipDNS {
		steps = append(steps, s.Run.Await("dns", readiness.DNS(s, p.node)))
		if component.HasFlannel(p.node) && !s.Run.DryRun {
			steps = append(steps, s.Run.Await("dns", readiness.PodTraffic(s, p.node)))
		}
	}
	steps = append(steps, p.finishKeysSteps()...)
	steps = append(steps, p.leftoversStep())
	if p.opts.Thorough {
		steps = append(steps, p.jobSteps()...)
	}
	return steps
}

func (p *plan) controlPlaneDuties() []step.Step {
	if !p.node.Has(cluster.ControlPlane) {
		return nil
	}
	s := p.s
	labelNodes := func(dry bool) func(context.Context, kube.API) error {
		return func(ctx context.Context, api kube.API) error {
			nodes, err := api.Nodes(ctx, "")
			if err != nil {
				return step.Unknown(err)
			}
			return LabelNodes(ctx, api, s.Own.Kit, nodes, dry)
		}
	}
	steps := []step.Step{{
		Name:  "label and taint the nodes",
		Phase: "cluster",
		Check: step.Unless(s.WithAPI(labelNodes(true))),
		Apply: func(ctx context.Context) error {
			return s.UntilAPI(ctx, "the API to label the nodes", labelNodes(false))
		},
	}}
	steps = append(steps, extras.Steps(s, p.node, p.opts.Thorough)...) // An add-on may need a volume.
	steps = append(steps, apps.AddonSteps(s, s.State.ControlPlane, p.opts.Addons)...)
	steps = append(steps, extras.YieldSteps(s, p.node)...)
	if s.State.Target != "" { // An upgrade must not wait for applications.
		return steps
	}
	for _, root := range s.State.AppRoots() {
		steps = append(steps, apps.AddonSteps(s, root, apps.Attempt)...)
	}
	return steps
}

func coreObjects(n desired.Node) ([]kube.Object, error) {
	var templates []string
	for _, c := range component.All(n) {
		if c.Objects != "" {
			templates = append(templates, c.Objects)
		}
	}
	return config.Objects(n.Cluster, n.ControlPlane, n.Kit.Authority(kit.KubernetesCA), templates)
}

func (p *plan) coreObjects() apps.Objects {
	release := p.s.Bundles.Release(p.s.State.ControlPlane)
	objects := sync.OnceValues(func() ([]kube.Object, error) { return coreObjects(p.node) })
	return apps.Objects{
		Name:  "apply kube-proxy, the pod network and DNS",
		Edits: p.opts.Thorough,
		Choose: func(_ context.Context, r record.Record) ([]kube.Object, error) {
			if !r.HasNewestConfig(p.node.Kit.Site.Generation, release) {
				return nil, nil
			}
			return objects()
		},
	}
}

// CoreRollout is the wait for every node to run the current kube-proxy, pod network and DNS.
func CoreRollout(s *session.Session) step.Wait {
	objects := sync.OnceValues(func() ([]kube.Object, error) { return coreObjects(s.Node()) })
	return step.Wait{
		For:     "the new kube-proxy, pod network and DNS",
		Explain: s.Clients.ExplainPods(kube.DNSPod),
		Probe: s.WithAPI(func(ctx context.Context, api kube.API) error {
			all, err := objects()
			if err != nil {
				return err
			}
			return apps.Settled(ctx, api, all)
		}),
	}
}

// refreshSystemPods sees that all system pods have restarted with the new CA,
// before any API server shows them a certificate from it.
func (p *plan) refreshSystemPods() []step.Step {
	s := p.s
	reissues := s.Kit.Site.Stage() == kit.Reissue && s.Own.Site.Epoch != s.Kit.Site.Epoch
	if !reissues || !p.node.Has(cluster.ControlPlane) {
		return nil
	}
	steps := append(extras.Steps(s, p.node, false), p.coreObjects().Step(s), s.Run.Await("cluster", CoreRollout(s)))
	for i, refresh := range steps {
		steps[i].Check = func(ctx context.Context) []step.Change {
			if etcdops.IsFull(ctx, s) { // The kit may be what raises the quota. The pods then follow later.
				return nil
			}
			return refresh.Check(ctx)
		}
	}
	return steps
}

// jobSteps find a timer's last run failed, and run it again.
func (p *plan) jobSteps() (steps []step.Step) {
	h := p.s.Host
	for _, c := range p.components {
		job := c.Job
		if job.Unit == "" {
			continue
		}
		steps = append(steps, step.Step{
			Name:  step.WaitPrefix + job.Unit + " to succeed",
			Phase: "host",
			Check: step.Unless(func(ctx context.Context) error {
				if unit, err := h.Units.State(ctx, job.Unit); err != nil || unit.Active != "failed" {
					return step.Unknown(err)
				}
				return fmt.Errorf("%s failed; `journalctl -u %[1]s` says why", job.Unit)
			}),
			Apply: func(ctx context.Context) error {
				h.Units.Forget(ctx, job.Unit)
				if !job.Rerun {
					return nil
				}
				if _, err := h.Run(ctx, "systemctl", "start", job.Unit); err != nil {
					return step.Advise(fmt.Errorf("it failed again:\n%s", h.Units.Journal(ctx, job.Unit, 5)),
						"fix that, and run `nodeinstall repair` again")
				}
				return nil
			},
		})
	}
	return steps
}
