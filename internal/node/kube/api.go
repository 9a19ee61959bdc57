package kube

import (
	"context"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// API is all that a node asks of Kubernetes. Client documents the methods.
type API interface {
	Ready(ctx context.Context) error
	ReadyExcept(ctx context.Context, checks ...string) error
	Review(ctx context.Context, a Access) error

	Node(ctx context.Context, name string) (corev1.Node, error)
	Nodes(ctx context.Context, selector string) ([]corev1.Node, error)
	CreateNode(ctx context.Context, node corev1.Node) error
	PatchNode(ctx context.Context, name string, p NodePatch) error
	DeleteNode(ctx context.Context, name string) error
	Evict(ctx context.Context, node string) error
	KubeletConfig(ctx context.Context, node string) ([]byte, error)
	WatchNodes(ctx context.Context, selector string) (<-chan struct{}, error)

	ConfigMap(ctx context.Context, name string) (corev1.ConfigMap, error)
	SaveConfigMap(ctx context.Context, m corev1.ConfigMap) error
	WatchConfigMap(ctx context.Context, name string) (<-chan struct{}, error)

	ServingRequests(ctx context.Context) ([]certificatesv1.CertificateSigningRequest, error)
	Approve(ctx context.Context, request certificatesv1.CertificateSigningRequest, message string) error
	WatchServingRequests(ctx context.Context) (<-chan struct{}, error)

	Differs(ctx context.Context, o Object) (string, error)
	Edited(ctx context.Context, o Object) (bool, error)
	Apply(ctx context.Context, o Object) error
	Settled(ctx context.Context, r Ref) error

	Metadata(ctx context.Context, r Ref) (*metav1.ObjectMeta, error)
	List(ctx context.Context, kind Ref, selector string) ([]metav1.ObjectMeta, error)
	Remove(ctx context.Context, r Ref) error
	Yield(ctx context.Context, r Ref, manager string, marks ...string) error
	Kinds(ctx context.Context) ([]Kind, error)
	Secret(ctx context.Context, name string) (corev1.Secret, error)
	RestartOutdatedPods(ctx context.Context, statefulSet Ref) error
	NetworkPolicies(ctx context.Context) ([]networkingv1.NetworkPolicy, error)

	SecretNames(ctx context.Context, page string) (secrets []Ref, next string, err error)
	RewriteSecret(ctx context.Context, r Ref) error
	TokenSecrets(ctx context.Context) ([]corev1.Secret, error)
	DropToken(ctx context.Context, s corev1.Secret) error

	LabelledPods(ctx context.Context, namespace, selector string) ([]corev1.Pod, error)
	CreatePod(ctx context.Context, pod corev1.Pod) error
	DeletePods(ctx context.Context, namespace, selector string) error
	Troubles(ctx context.Context, node string, of PodFilter) string

	Close()
}

const configMaps = "/api/v1/namespaces/kube-system/configmaps"

// ConfigMap reads one from kube-system.
func (c *Client) ConfigMap(ctx context.Context, name string) (m corev1.ConfigMap, err error) {
	err = c.Get(ctx, configMaps+"/"+name, &m)
	return m, err
}

// Secret reads one from kube-system.
func (c *Client) Secret(ctx context.Context, name string) (s corev1.Secret, err error) {
	err = c.Get(ctx, "/api/v1/namespaces/kube-system/secrets/"+name, &s)
	return s, err
}

// SaveConfigMap writes one to kube-system. It fails if another writer got there since it was read.
func (c *Client) SaveConfigMap(ctx context.Context, m corev1.ConfigMap) error {
	if m.ResourceVersion == "" {
		return c.Create(ctx, configMaps, m)
	}
	return c.Update(ctx, configMaps+"/"+m.Name, m)
}

// NetworkPolicies lists those of all namespaces.
func (c *Client) NetworkPolicies(ctx context.Context) ([]networkingv1.NetworkPolicy, error) {
	var list networkingv1.NetworkPolicyList
	err := c.Get(ctx, "/apis/networking.k8s.io/v1/networkpolicies", &list)
	return list.Items, err
}
