package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
)

// API is all that a node asks of Kubernetes. Client documents the methods.
type API interface {
	Ready(ctx context.Context) error

	Node(ctx context.Context, name string) (corev1.Node, error)
	Nodes(ctx context.Context, selector string) ([]corev1.Node, error)
	CreateNode(ctx context.Context, node corev1.Node) error
	PatchNode(ctx context.Context, name string, p NodePatch) error
	DeleteNode(ctx context.Context, name string) error
	Evict(ctx context.Context, node string) error

	ConfigMap(ctx context.Context, name string) (corev1.ConfigMap, error)
	SaveConfigMap(ctx context.Context, m corev1.ConfigMap) error

	Differs(ctx context.Context, o Object) (string, error)
	Edited(ctx context.Context, o Object) (bool, error)
	Apply(ctx context.Context, o Object) error
	Settled(ctx context.Context, o Object) error

	LabelledPods(ctx context.Context, namespace, selector string) ([]corev1.Pod, error)
	CreatePod(ctx context.Context, pod corev1.Pod) error
	DeletePods(ctx context.Context, namespace, selector string) error
	Troubles(ctx context.Context, node string) string

	Close()
}

const configMaps = "/api/v1/namespaces/kube-system/configmaps"

// ConfigMap reads one from kube-system.
func (c *Client) ConfigMap(ctx context.Context, name string) (m corev1.ConfigMap, err error) {
	err = c.Get(ctx, configMaps+"/"+name, &m)
	return m, err
}

// SaveConfigMap writes one to kube-system. It fails if another writer got there since it was read.
func (c *Client) SaveConfigMap(ctx context.Context, m corev1.ConfigMap) error {
	if m.ResourceVersion == "" {
		return c.Create(ctx, configMaps, m)
	}
	return c.Update(ctx, configMaps+"/"+m.Name, m)
}
