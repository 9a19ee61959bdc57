package fake

import (
	"context"
	"errors"
	"maps"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeferry/kubeferry/internal/node/kube"
)

const (
	policiesKey = "DaemonSet/kube-network-policies"
	metricsKey  = "Deployment/metrics-server"

	// PacketQueues is where the kernel lists the queues that a program reads.
	PacketQueues = "/proc/net/netfilter/nfnetlink_queue"
)

// Chains has only those of kube-network-policies.
func (n network) Chains() (chains []string) {
	n.world.look(func() {
		if n.Machine.pods[policiesKey].ready {
			chains = []string{"1/kube-network-policies/postrouting"}
		}
	})
	return chains
}

// NetworkPolicies returns them without their rules.
func (c apiClient) NetworkPolicies(ctx context.Context) (policies []networkingv1.NetworkPolicy, err error) {
	all, err := c.List(ctx, kube.Ref{Kind: "NetworkPolicy"}, "")
	for _, meta := range all {
		policies = append(policies, networkingv1.NetworkPolicy{ObjectMeta: meta})
	}
	return policies, err
}

// policyVerdict blocks a probe's call while `check` has its policy, and this machine an enforcer.
func (m *Machine) policyVerdict() error {
	if m.kubelet == nil || !m.disk.Exists(PacketQueues) {
		return nil
	}
	e := m.kubeletStore()
	if e == nil || e.state.api.objects[policiesKey].pods == nil ||
		len(e.state.api.list(kube.Ref{Kind: "NetworkPolicy"}, "kubeferry.io/check")) == 0 {
		return nil
	}
	return errors.New("dial tcp4: i/o timeout")
}

// nodeMetrics is what metrics-server answers for a kind.
func (w *World) nodeMetrics(api *apiState, kind kube.Ref) (measured []metav1.ObjectMeta) {
	if kind.Kind != "NodeMetrics" || w.settled(api, metricsKey) != nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(api.nodes)) {
		measured = append(measured, metav1.ObjectMeta{Name: name})
	}
	return measured
}

// Create is `kubectl create`, with the text of some objects. None gets kubeferry's stamp.
func (w *World) Create(text string) error {
	objects, err := kube.ParseYAML([]byte(text))
	if err != nil {
		return err
	}
	return w.asUser(func(e *etcdServer) error {
		for _, o := range objects {
			annotations := o.GetAnnotations()
			delete(annotations, kube.Stamp("kubeferry"))
			annotations["created-by"] = "kubectl"
			o.SetAnnotations(annotations)
			if err := e.applyObject(o); err != nil {
				return err
			}
		}
		return nil
	})
}

// Annotation returns one of an object's, which is named as in "StorageClass/fast".
func (w *World) Annotation(object, name string) (value string) {
	_ = w.asUser(func(e *etcdServer) error {
		value = e.state.api.objects[object].annotations[name]
		return nil
	})
	return value
}
