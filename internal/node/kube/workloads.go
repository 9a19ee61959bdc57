package kube

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// workload has the fields in which the kinds that take time report progress.
type workload struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Replicas       int
		UpdateStrategy struct{ Type string }
	}
	Status struct {
		ObservedGeneration                                              int64
		Replicas, UpdatedReplicas, AvailableReplicas                    int
		DesiredNumberScheduled, UpdatedNumberScheduled, NumberAvailable int
		Conditions                                                      []metav1.Condition
	}
}

func (w workload) is(condition string) bool {
	return slices.ContainsFunc(w.Status.Conditions, func(c metav1.Condition) bool { return c.Type == condition && c.Status == metav1.ConditionTrue })
}

func (w workload) progress(kind string) error {
	s := w.Status
	want, updated, available := w.Spec.Replicas, s.UpdatedReplicas, s.AvailableReplicas-max(0, s.Replicas-w.Spec.Replicas)
	switch kind {
	case "CustomResourceDefinition", "Job":
		if w.is("Established") || w.is("Complete") {
			return nil
		}
		return fmt.Errorf("has not finished")
	case "DaemonSet":
		want, updated, available = s.DesiredNumberScheduled, s.UpdatedNumberScheduled, s.NumberAvailable
	}
	if w.Spec.UpdateStrategy.Type == "OnDelete" {
		updated = want
	}
	if s.ObservedGeneration < w.Metadata.Generation || updated < want || available < want {
		return fmt.Errorf("has %d of %d pods updated and %d available", updated, want, max(0, available))
	}
	return nil
}

// Settled says what an applied object has yet to do.
func (c *Client) Settled(ctx context.Context, o Object) error {
	group := o.GroupVersionKind().GroupKind().String()
	if !slices.Contains([]string{"Deployment.apps", "DaemonSet.apps", "StatefulSet.apps", "Job.batch", "CustomResourceDefinition.apiextensions.k8s.io"}, group) {
		return nil
	}
	uri, err := c.locate(ctx, o)
	if err != nil {
		return err
	}
	var w workload
	if err = c.Get(ctx, uri, &w); err == nil {
		err = w.progress(o.GetKind())
	} else if o.GetKind() == "Job" {
		err = ignoreNotFound(err) // It may remove itself when done.
	}
	if err != nil {
		return fmt.Errorf("%s %w", o, err)
	}
	return nil
}

// Pods lists the pods on a node, or all pods if node is empty.
func (c *Client) Pods(ctx context.Context, node string) ([]corev1.Pod, error) {
	uri := "/api/v1/pods"
	if node != "" {
		uri += "?fieldSelector=" + url.QueryEscape("spec.nodeName="+node)
	}
	var list corev1.PodList
	err := c.Get(ctx, uri, &list)
	return list.Items, err
}

// LabelledPods lists a namespace's pods that match a label selector.
func (c *Client) LabelledPods(ctx context.Context, namespace, selector string) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := c.Get(ctx, PodPath(namespace, "")+"?labelSelector="+url.QueryEscape(selector), &list)
	return list.Items, err
}

// CreatePod starts a pod.
func (c *Client) CreatePod(ctx context.Context, pod corev1.Pod) error {
	return c.Create(ctx, PodPath(pod.Namespace, ""), pod)
}

// DeletePods removes a namespace's pods that match a label selector.
func (c *Client) DeletePods(ctx context.Context, namespace, selector string) error {
	return c.Delete(ctx, PodPath(namespace, "")+"?labelSelector="+url.QueryEscape(selector))
}

// PodReady reports whether a pod serves.
func PodReady(p corev1.Pod) bool {
	return p.DeletionTimestamp == nil && slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
