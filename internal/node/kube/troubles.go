package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/internal/ui"
)

// Troubles describes the first few pods that are not ready, with what a crashed container last wrote.
func (c *Client) Troubles(ctx context.Context, node string) string {
	pods, _ := c.Pods(ctx, node)
	pods = slices.DeleteFunc(pods, func(p corev1.Pod) bool { return PodReady(p) || p.Status.Phase == corev1.PodSucceeded })
	var lines []string
	for _, p := range pods[:min(len(pods), 5)] {
		lines = append(lines, fmt.Sprintf("pod %s/%s: %s", p.Namespace, p.Name, c.trouble(ctx, p)))
	}
	if slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.Spec.NodeName == "" }) {
		lines = append(lines, c.pressures(ctx)...)
	}
	return strings.Join(lines, "\n")
}

// pressures names the first few nodes that are short of something. The scheduler says only that they have a taint.
func (c *Client) pressures(ctx context.Context) (lines []string) {
	nodes, _ := c.Nodes(ctx, "") // The pods' own lines must do then.
	for _, node := range nodes {
		for _, condition := range node.Status.Conditions {
			if strings.HasSuffix(string(condition.Type), "Pressure") && condition.Status == corev1.ConditionTrue {
				lines = append(lines, fmt.Sprintf("node %s takes no pods, because it has %s", node.Name, condition.Type))
			}
		}
	}
	return lines[:min(len(lines), 5)]
}

func (c *Client) trouble(ctx context.Context, p corev1.Pod) string {
	for _, s := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if s.RestartCount > 0 && !s.Ready {
			log, err := c.Log(ctx, p.Namespace, p.Name, s.Name, 8)
			if err != nil { // A worker may not read logs.
				log = fmt.Sprintf("on a control plane, run `kubectl -n %s logs %s -c %s`", p.Namespace, p.Name, s.Name)
			}
			return fmt.Sprintf("%s is crash-looping\n%s", s.Name, ui.Tail(log, 8))
		}
		if w := s.State.Waiting; w != nil && strings.Contains(w.Reason, "Image") {
			return fmt.Sprintf("%s: its image %s is not on %s; add it to the bundle", w.Reason, s.Image, p.Spec.NodeName)
		}
	}
	for _, condition := range p.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status != corev1.ConditionTrue {
			return condition.Message
		}
	}
	return string(p.Status.Phase) + ", not ready"
}
