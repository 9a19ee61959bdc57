package fake

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubeferry/kubeferry/internal/node/kube"
)

func (c apiClient) Differs(ctx context.Context, o kube.Object) (difference string, err error) {
	err = c.request(ctx, admin, func(e *etcdServer) error {
		switch stored, exists := e.state.api.objects[keyOf(o)]; {
		case !exists:
			difference = o.String() + " is missing"
		case !maps.Equal(stored.annotations, o.GetAnnotations()):
			difference = o.String() + " differs"
		}
		return nil
	})
	return difference, err
}

func (c apiClient) Edited(ctx context.Context, o kube.Object) (edited bool, err error) {
	err = c.request(ctx, admin, func(e *etcdServer) error {
		edited = e.state.api.objects[keyOf(o)].edited
		return nil
	})
	return edited, err
}

func (c apiClient) Apply(ctx context.Context, o kube.Object) error {
	return c.change(ctx, admin, func(e *etcdServer) error { return e.applyObject(o) })
}

func (c apiClient) Settled(ctx context.Context, r kube.Ref) error {
	if r.Kind != "DaemonSet" && r.Kind != "Deployment" {
		return nil
	}
	return c.request(ctx, admin, func(e *etcdServer) error { return c.world.settled(&e.state.api, refKey(r)) })
}

// allPods lists the pods of the nodes that report.
func (w *World) allPods(api *apiState) (pods []corev1.Pod) {
	for _, name := range slices.Sorted(maps.Keys(api.nodes)) {
		m := w.nodeMachine(name)
		if m == nil {
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(m.pods)) {
			pods = append(pods, m.pods[key].describe(key, name))
		}
	}
	for _, p := range api.barePods {
		p.Status = w.barePodStatus(p)
		pods = append(pods, p)
	}
	return pods
}

// selecting matches pods by their labels alone, as no two namespaces share any.
func selecting(selector string) (func(corev1.Pod) bool, error) {
	wanted, err := labels.Parse(selector)
	return func(p corev1.Pod) bool { return wanted.Matches(labels.Set(p.Labels)) }, err
}

func (c apiClient) LabelledPods(ctx context.Context, _, selector string) (pods []corev1.Pod, err error) {
	selected, err := selecting(selector)
	if err != nil {
		return nil, err
	}
	err = c.request(ctx, admin, func(e *etcdServer) error {
		pods = slices.DeleteFunc(c.world.allPods(&e.state.api), func(p corev1.Pod) bool { return !selected(p) })
		return nil
	})
	return pods, err
}

func (c apiClient) CreatePod(ctx context.Context, p corev1.Pod) error {
	return c.change(ctx, admin, func(e *etcdServer) error {
		return e.write(func(s *etcdState) { s.api.barePods = append(slices.Clip(s.api.barePods), p) })
	})
}

func (c apiClient) DeletePods(ctx context.Context, _, selector string) error {
	selected, err := selecting(selector)
	if err != nil {
		return err
	}
	return c.change(ctx, admin, func(e *etcdServer) error {
		return e.erase(func(s *etcdState) { s.api.barePods = slices.DeleteFunc(slices.Clone(s.api.barePods), selected) })
	})
}

func (c apiClient) Troubles(ctx context.Context, node string, of kube.PodFilter) string {
	var lines []string
	_ = c.request(ctx, cmp.Or(node, admin), func(e *etcdServer) error { // With no answer there is nothing to tell.
		for _, p := range c.world.allPods(&e.state.api) {
			switch {
			case !of(p) || kube.PodReady(p) || node != "" && node != p.Spec.NodeName:
			case len(p.Status.ContainerStatuses) > 0:
				lines = append(lines, fmt.Sprintf("pod %s on %s is crash-looping", p.Name, p.Spec.NodeName))
			default:
				lines = append(lines, fmt.Sprintf("pod %s on %s is not ready", p.Name, p.Spec.NodeName))
			}
		}
		return nil
	})
	return strings.Join(lines, "\n")
}
