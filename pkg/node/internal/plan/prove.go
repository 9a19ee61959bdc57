package plan

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/apps"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/rollout"
)

// prove sees that all which a new kit has changed works.
func (p *plan) prove(ctx context.Context) error {
	s := p.s
	if err := p.awaitUnproven(ctx); err != nil {
		return err
	}
	if p.node.Kubernetes() && s.Own.Cluster.API.Endpoint != p.node.Cluster.API.Endpoint {
		ready := s.WithAPI(func(ctx context.Context, api kube.API) error { return api.Ready(ctx) })
		w := step.Wait{For: "the API at " + config.Endpoint(p.node.Cluster), Probe: ready, Limit: rollout.HealthTimeout}
		if err := s.Run.Until(ctx, w); err != nil {
			return rollout.Unhealthy(err)
		}
	}
	if !p.node.Has(cluster.ControlPlane) {
		return nil
	}
	objects := p.coreObjects()
	var changed []kube.Object
	try := objects.Step(s)
	try.Check = func(ctx context.Context) (changes []step.Change) {
		changed, changes = objects.Outdated(ctx, s)
		for _, object := range p.changedByKit(ctx, objects) {
			changed = append(changed, object)
			changes = append(changes, step.Change{What: object.String() + " changes with this kit, and has not rolled out yet"})
		}
		return changes
	}
	try.Apply = func(ctx context.Context) error {
		return rollout.Disrupt(ctx, s, rollout.Disruption{
			Name:  "the system pods",
			Apply: func(ctx context.Context) error { return objects.Apply(ctx, s) },
			Ready: p.newPodsWork(changed),
			Spare: func(context.Context, etcd.Client) error { return nil },
		})
	}
	return s.Run.Run(ctx, try)
}

// changedByKit lists the objects that the new kit has otherwise than the node's own. That
// the cluster holds one already proves nothing: another control plane may be trying it just now.
func (p *plan) changedByKit(ctx context.Context, objects apps.Objects) []kube.Object {
	s := p.s
	r, err := record.Fetch(ctx, s)
	if err != nil { // Outdated reports that.
		return nil
	}
	// An error in the new kit's objects fails their step, and with none of the old all count as changed.
	chosen, _ := objects.Choose(ctx, r)
	before, _ := coreObjects(desired.New(s.Own.Kit, &s.State, s.Bundles))
	return slices.DeleteFunc(slices.Clone(chosen), func(o kube.Object) bool {
		_, hasPods := o.PodTemplate()
		return !hasPods || slices.ContainsFunc(before, func(old kube.Object) bool { return reflect.DeepEqual(old, o) })
	})
}

// awaitUnproven waits for the components that were started without a turn, as they had been down.
func (p *plan) awaitUnproven(ctx context.Context) error {
	s := p.s
	for _, c := range p.components {
		if !slices.Contains(s.State.Unproven, c.Name) {
			continue
		}
		w := readiness.Of(s, p.node, c)
		w.Steady = rollout.Steady
		if err := s.Run.Until(ctx, w); err != nil {
			return err
		}
	}
	s.State.Unproven = nil
	return nil
}

// newPodsWork is the wait for one new pod of each workload to be ready. Kubernetes stops
// a rollout whose first pod fails, and a node that is down must not fail a good one.
func (p *plan) newPodsWork(workloads []kube.Object) step.Wait {
	return step.Wait{
		For:     "the new system pods",
		Explain: p.s.Clients.ExplainPods(kube.DNSPod),
		Probe: p.s.WithAPI(func(ctx context.Context, api kube.API) error {
			for _, workload := range workloads {
				if err := newPodWorks(ctx, api, workload); err != nil {
					return err
				}
			}
			return nil
		}),
	}
}

func newPodWorks(ctx context.Context, api kube.API, workload kube.Object) error {
	template, has := workload.PodTemplate()
	if !has {
		return nil
	}
	pods, err := api.LabelledPods(ctx, workload.GetNamespace(), labels.FormatLabels(template.Labels))
	if err != nil {
		return err
	}
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return pod.Annotations[config.InputsAnnotation] != template.Annotations[config.InputsAnnotation] ||
			!slices.Equal(pod.Spec.Containers[0].Command, template.Spec.Containers[0].Command)
	})
	if slices.ContainsFunc(pods, kube.PodReady) {
		return nil
	}
	for _, pod := range pods {
		if statuses := pod.Status.ContainerStatuses; len(statuses) > 0 && statuses[0].RestartCount >= 2 {
			log := api.Troubles(ctx, pod.Spec.NodeName, func(p corev1.Pod) bool { return p.Name == pod.Name })
			return step.Fatal(&readiness.CrashLoop{Name: workload.GetName(), Log: log})
		}
	}
	return fmt.Errorf("%s has no new pod that is ready", workload)
}
