package kube

import (
	"context"
	"net/url"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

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

// RestartOutdatedPods deletes a StatefulSet's pods that are of another revision and not ready. Its
// controller waits for such a pod to be ready before it replaces it, so a rollback would never end.
func (c *Client) RestartOutdatedPods(ctx context.Context, statefulSet Ref) error {
	var set appsv1.StatefulSet
	if err := c.read(ctx, statefulSet, &set); err != nil || set.Status.ObservedGeneration < set.Generation {
		return err
	}
	pods, err := c.LabelledPods(ctx, set.Namespace, metav1.FormatLabelSelector(set.Spec.Selector))
	if err != nil {
		return err
	}
	for _, p := range pods {
		outdated := p.Labels[appsv1.StatefulSetRevisionLabel] != set.Status.UpdateRevision
		if !outdated || PodReady(p) || !metav1.IsControlledBy(&p, &set) {
			continue
		}
		if err := c.Delete(ctx, PodPath(p.Namespace, p.Name)); err != nil {
			return err
		}
	}
	return nil
}
