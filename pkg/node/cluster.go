package node

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

func (m *machine) running(root digest.Digest) running {
	c := m.bundles[root].Contents
	core := []string{c.Kubernetes}
	for _, image := range c.Images {
		if image.Component != "" {
			core = append(core, image.Name()+image.Root.Digest.String())
		}
	}
	return running{c.Name, c.Kubernetes, c.Digest(), config.Digest(core...)}
}

// apiStep makes a step of a change through the API, which it tries until it goes through.
func (m *machine) apiStep(name string, do func(ctx context.Context, api *kube.Client, dry bool) error) step.Step {
	with := func(dry bool) func(context.Context) error {
		return m.withAPI(func(ctx context.Context, api *kube.Client) error { return do(ctx, api, dry) })
	}
	return step.Step{Name: name, Phase: "cluster", Check: step.Unless(with(true)), Apply: func(ctx context.Context) error {
		return m.run.Until(ctx, step.Wait{For: "the API to " + name, Probe: with(false), Explain: m.explainAPI})
	}}
}

// sameRelease keeps a new node whose images are not the cluster's from joining.
func (m *machine) sameRelease(r record) error {
	if mine := m.running(m.state.Node); !m.state.Installed && r.Release.Core != "" && r.Release.Core != mine.Core {
		return step.Fatal(fmt.Errorf("the cluster runs another bundle: %s (Kubernetes %s, %.19s), and this node was given %s (Kubernetes %s, %.19s)\nrun `nodeinstall reset` here, and install it with the cluster's bundle",
			r.Release.Name, r.Release.Kubernetes, r.Release.Digest, mine.Name, mine.Kubernetes, mine.Digest))
	}
	return nil
}

// compareStep stops a control plane with the wrong bundle before it joins a cluster that already runs.
func (m *machine) compareStep() step.Step {
	compare := func(ctx context.Context) error {
		for _, n := range m.node.Cluster.With(cluster.ControlPlane) {
			if api, err := m.apiAt(config.DirectAPI(n)); err == nil && !m.state.Installed {
				if r, err := readRecord(ctx, api); err == nil {
					return m.sameRelease(r)
				}
			}
		}
		return nil
	}
	return step.Step{Name: "compare bundles with the cluster", Phase: "verify", Check: step.Unless(compare), Apply: compare}
}

func (m *machine) publishStep(upgrade bool) step.Step {
	o := offer{m.node.Node, membersOf(m.kit), m.running(m.state.ControlPlane), m.release(m.state.Previous), upgrade}
	return m.apiStep("record the cluster's members and bundle", func(ctx context.Context, api *kube.Client, dry bool) error {
		return amend(ctx, api, dry, func(r *record) error {
			if err := m.sameRelease(*r); err != nil {
				return err
			}
			if err := o.into(r); err != nil {
				return step.Fatal(err)
			}
			return nil
		})
	})
}

// leads reports whether this node has the newest kit and bundle. Only then may it change the cluster's objects.
func (m *machine) leads(r record) bool {
	return m.kit.Site.Generation >= r.Members.Generation && r.Release.Digest == m.release(m.state.ControlPlane)
}

func (m *machine) coreObjects() ([]kube.Object, error) {
	return config.Objects(m.node.Cluster, m.bundles[m.state.ControlPlane].Contents, m.kit.Authority(kit.KubernetesCA).Signer())
}

// objectsStep applies those of the objects that choose picks, in order.
func (m *machine) objectsStep(name string, choose func(context.Context, record) ([]kube.Object, error)) step.Step {
	var chosen []kube.Object
	pick := m.withAPI(func(ctx context.Context, api *kube.Client) error {
		r, err := readRecord(ctx, api)
		if err == nil {
			chosen, err = choose(ctx, r)
		}
		return err
	})
	return step.Step{
		Name: name, Phase: "cluster",
		Check: func(ctx context.Context) []Change {
			changes := step.Unless(pick)(ctx)
			each := make([][]Change, len(chosen))
			_ = parallel.Each(ctx, kube.Connections, chosen, func(i int, o kube.Object) error { // The runner notices an interrupt.
				each[i] = step.Unless(m.withAPI(func(ctx context.Context, api *kube.Client) error { return api.Applied(ctx, o) }))(ctx)
				return nil
			})
			return append(changes, slices.Concat(each...)...)
		},
		Apply: func(ctx context.Context) error {
			err := m.run.Until(ctx, step.Wait{For: "the API", Probe: pick, Explain: m.explainAPI})
			for _, o := range chosen {
				if err != nil {
					break
				}
				// A kind or a webhook that an earlier object brings may take a moment.
				err = m.run.Until(ctx, step.Wait{For: "the API to accept " + o.String(), Explain: m.explainPods, Probe: m.withAPI(func(ctx context.Context, api *kube.Client) error {
					err := api.Apply(ctx, o)
					if kube.Rejected(err) {
						return step.Fatal(err)
					}
					return err
				})})
			}
			return err
		},
	}
}

func (m *machine) coreStep() step.Step {
	return m.objectsStep("apply kube-proxy, the pod network and DNS", func(_ context.Context, r record) ([]kube.Object, error) {
		if !m.leads(r) {
			return nil, nil
		}
		return m.coreObjects()
	})
}

func settled(ctx context.Context, api *kube.Client, objects []kube.Object) error {
	var errs []error
	for _, o := range objects {
		errs = append(errs, api.Settled(ctx, o))
	}
	return errors.Join(errs...)
}

func (m *machine) coreRollout() step.Wait {
	return step.Wait{For: "the new kube-proxy, pod network and DNS", Explain: m.explainPods, Probe: m.withAPI(func(ctx context.Context, api *kube.Client) error {
		objects, err := m.coreObjects()
		return errors.Join(err, settled(ctx, api, objects))
	})}
}

// addonSteps applies a bundle's add-ons, each once the one before it runs.
func (m *machine) addonSteps(root digest.Digest) (steps []step.Step) {
	loading := m.source != nil && m.source.Digest() == root && m.source.Contents.Kubernetes == ""
	for _, a := range m.share(root).Addons {
		// It is this node's to apply unless another node has applied another version since.
		mine := func(r record) bool {
			if root == m.state.ControlPlane {
				return r.Release.Digest == m.release(root)
			}
			return loading || r.Addons[a.Name] == "" || r.Addons[a.Name] == a.Objects.Digest
		}
		steps = append(steps,
			m.objectsStep("apply add-on "+a.Name, func(ctx context.Context, r record) ([]kube.Object, error) {
				if !mine(r) {
					return nil, nil
				}
				objects, err := m.addonObjects(ctx, root, a)
				return slices.DeleteFunc(objects, func(o kube.Object) bool { // A Job runs once, and may then remove itself.
					return o.GetKind() == "Job" && r.Addons[a.Name] == a.Objects.Digest
				}), err
			}),
			m.run.Await("cluster", step.Wait{For: "add-on " + a.Name, Explain: m.explainPods, Probe: m.withAPI(func(ctx context.Context, api *kube.Client) error {
				return amend(ctx, api, m.opts.DryRun, func(r *record) error {
					if !mine(*r) || r.Addons[a.Name] == a.Objects.Digest {
						return nil
					}
					if r.Addons == nil {
						r.Addons = map[string]digest.Digest{}
					}
					r.Addons[a.Name] = a.Objects.Digest
					objects, err := m.addonObjects(ctx, root, a)
					return errors.Join(err, settled(ctx, api, objects))
				})
			})}))
	}
	return steps
}

func (m *machine) addonObjects(ctx context.Context, root digest.Digest, a archive.Addon) ([]kube.Object, error) {
	b := m.bundles[root]
	if m.source != nil && m.source.Carries(a.Objects) && !blobs.Has(a.Objects.Digest, a.Objects.Size) { // in a dry run
		b = m.source
	}
	r, err := b.Open(ctx, a.Objects)
	if err != nil {
		return nil, step.Fatal(err)
	}
	data, err := fetch.ReadAll(r, a.Objects.Size)
	if err != nil {
		return nil, step.Fatal(err)
	}
	return kube.ParseList(data, a.Namespace, a.Name)
}
