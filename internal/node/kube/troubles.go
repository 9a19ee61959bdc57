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
func (c *Client) Troubles(ctx context.Context, node string, of PodFilter) string {
	pods, _ := c.Pods(ctx, node)
	pods = slices.DeleteFunc(pods, func(p corev1.Pod) bool {
		return !of(p) || PodReady(p) || p.Status.Phase == corev1.PodSucceeded
	})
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
		if isCrashLooping(s) {
			return fmt.Sprintf("%s is crash-looping\n%s", s.Name, c.lastLines(ctx, p, s.Name))
		}
		if ended := s.State.Terminated; crashed(ended) {
			return fmt.Sprintf("%s has exited with code %d\n%s", s.Name, ended.ExitCode, c.lastLines(ctx, p, s.Name))
		}
		if w := s.State.Waiting; w != nil && strings.Contains(w.Reason, "Image") {
			return imageTrouble(*w, s.Image, p.Spec.NodeName)
		}
		if w := s.State.Waiting; w != nil && w.Message != "" {
			return fmt.Sprintf("%s cannot start: %s", s.Name, w.Message)
		}
	}
	for _, condition := range p.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status != corev1.ConditionTrue {
			return condition.Message
		}
	}
	return string(p.Status.Phase) + ", not ready"
}

// imageTrouble keeps the kubelet's message, which may be of a refused login or a damaged layer.
func imageTrouble(w corev1.ContainerStateWaiting, image, node string) string {
	trouble := fmt.Sprintf("%s: its image %s is not on %s; is it in a bundle?", w.Reason, image, node)
	if w.Reason == "ErrImageNeverPull" || w.Message == "" {
		return trouble
	}
	return trouble + "\n" + w.Message
}

// isCrashLooping passes over a container that has restarted once, or only with its node.
func isCrashLooping(s corev1.ContainerStatus) bool {
	backsOff := s.State.Waiting != nil && s.State.Waiting.Reason == "CrashLoopBackOff"
	return backsOff || !s.Ready && s.RestartCount >= 2 && !endedWithNode(s.LastTerminationState.Terminated)
}

func crashed(ended *corev1.ContainerStateTerminated) bool {
	return ended != nil && ended.ExitCode != 0 && !endedWithNode(ended)
}

// endedWithNode goes by the reason that containerd gives the containers which it finds gone after a boot.
func endedWithNode(ended *corev1.ContainerStateTerminated) bool {
	return ended != nil && ended.Reason == "Unknown"
}

func (c *Client) lastLines(ctx context.Context, p corev1.Pod, container string) string {
	log, err := c.Log(ctx, p.Namespace, p.Name, container, 8)
	if err != nil { // A worker may not read logs.
		return fmt.Sprintf("on a control plane, run `kubectl -n %s logs %s -c %s`", p.Namespace, p.Name, container)
	}
	return ui.Tail(log, 8)
}
