package kube

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// PodFilter picks the pods that a wait is about, so that it explains itself by those alone.
type PodFilter func(corev1.Pod) bool

// AnyPod is for a wait that any pod could hold up.
func AnyPod(corev1.Pod) bool { return true }

// NetworkPod picks kube-proxy and the pod network, whichever that is. They cannot use the network that they make.
func NetworkPod(p corev1.Pod) bool { return p.Spec.HostNetwork && p.Labels["tier"] != "control-plane" }

// DNSPod picks CoreDNS and what it takes to reach it.
func DNSPod(p corev1.Pod) bool { return p.Labels["k8s-app"] == "kube-dns" || NetworkPod(p) }

// InNamespaces picks the pods of some namespaces.
func InNamespaces(names ...string) PodFilter {
	return func(p corev1.Pod) bool { return slices.Contains(names, p.Namespace) }
}

// Labelled picks the pods that have a label.
func Labelled(key, value string) PodFilter {
	return func(p corev1.Pod) bool { return p.Labels[key] == value }
}

// On leaves out the pods of other nodes.
func (f PodFilter) On(node string) PodFilter {
	return func(p corev1.Pod) bool { return f(p) && (p.Spec.NodeName == node || p.Spec.NodeName == "") }
}
