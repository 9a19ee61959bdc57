package fake

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
)

// The workloads that make up the pod network.
const (
	flannelKey   = "DaemonSet/kube-flannel-ds"
	kubeProxyKey = "DaemonSet/kube-proxy"
	coreDNSKey   = "Deployment/coredns"
)

// pod is a workload's pod on one machine. A Deployment too has one on each node that is not cordoned.
type pod struct {
	spec    *podSpec
	ready   bool
	crashes bool
}

func isDaemonSet(key string) bool { return strings.HasPrefix(key, "DaemonSet/") }

// runPods makes a node's pods match the workloads. With controlled, pods are also created and replaced.
func (m *Machine) runPods(e *etcdServer, controlled bool) {
	api := &e.state.api
	node := api.nodes[m.kubelet.node]
	if !m.runs(containerdUnit) {
		return
	}
	if node == nil {
		clear(m.pods)
		return
	}
	controlled = controlled && !e.state.alarmed(etcd.NoSpace)
	for _, key := range api.workloads {
		spec := api.objects[key].pods
		p, exists := m.pods[key]
		switch {
		case !exists && (isDaemonSet(key) || controlled && !node.Spec.Unschedulable):
			p = pod{spec: spec}
		case !exists:
			continue
		case p.spec != spec && controlled && (!p.ready || !m.world.rolloutStuck(key, spec)):
			p = pod{spec: spec}
		}
		if !p.ready && !p.crashes {
			m.startPod(key, &p, node)
		}
		m.pods[key] = p
	}
}

// rolloutStuck reports whether a new pod has failed, after which Kubernetes replaces no other.
func (w *World) rolloutStuck(key string, spec *podSpec) bool {
	return slices.ContainsFunc(w.machines, func(m *Machine) bool {
		return m.pods[key].spec == spec && m.pods[key].crashes
	})
}

func (m *Machine) startPod(key string, p *pod, node *corev1.Node) {
	program, err := m.imageProgram(p.spec.image)
	switch {
	case err != nil, key == flannelKey && node.Spec.PodCIDR == "", !p.spec.hostNetwork && !m.attachPod():
		return
	case program.fails(p.spec.flags) != nil || p.spec.flags.withValue(SlowlyFatalValue):
		p.crashes = true
		return
	case key == flannelKey:
		m.disk.Put(subnetFile, "FLANNEL_SUBNET="+node.Spec.PodCIDR+"\n")
	case key == policiesKey:
		m.disk.Put(PacketQueues, "98")
	}
	p.ready = true
	m.world.touch()
}

func (m *Machine) subnet() string {
	return strings.TrimSpace(strings.TrimPrefix(m.disk.Text(subnetFile), "FLANNEL_SUBNET="))
}

// attachPod makes the bridge for the first pod. It fails while the bridge has another range than flannel.
func (m *Machine) attachPod() bool {
	if !m.disk.Exists(cniConfig) || m.subnet() == "" {
		return false
	}
	m.bridge = cmp.Or(m.bridge, m.subnet())
	return m.bridge == m.subnet()
}

// resolves reports whether the machine reaches a CoreDNS through its service.
func (m *Machine) resolves() bool {
	if !m.pods[kubeProxyKey].ready || !m.pods[flannelKey].ready {
		return false
	}
	return slices.ContainsFunc(m.world.machines, func(other *Machine) bool {
		return other.pods[coreDNSKey].ready && other.cutOff == m.cutOff
	})
}

func (m *Machine) reachesPod(address string) bool {
	ip, _ := netip.ParseAddr(address)
	return slices.ContainsFunc(m.world.machines, func(other *Machine) bool {
		bridge, _ := netip.ParsePrefix(other.bridge)
		return bridge.Contains(ip) && other.cutOff == m.cutOff && other.resolves()
	})
}

// nodeMachine returns the machine whose kubelet is a node's, or nil.
func (w *World) nodeMachine(name string) *Machine {
	for _, m := range w.machines {
		if m.kubelet != nil && m.kubelet.node == name && m.kubeletStore() != nil {
			return m
		}
	}
	return nil
}

// settled says what a workload has yet to do. A DaemonSet needs every node, and a Deployment one.
func (w *World) settled(api *apiState, key string) error {
	spec := api.objects[key].pods
	updated := 0
	for name := range api.nodes {
		if m := w.nodeMachine(name); m != nil && m.pods[key].spec == spec && m.pods[key].ready {
			updated++
		}
	}
	if updated == 0 || isDaemonSet(key) && updated < len(api.nodes) {
		return fmt.Errorf("%s has %d pods updated and available", key, updated)
	}
	return nil
}

func (p pod) describe(key, node string) corev1.Pod {
	described := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: path.Base(key), Labels: p.spec.labels, Annotations: p.spec.annotations},
		Spec: corev1.PodSpec{
			NodeName:    node,
			HostNetwork: p.spec.hostNetwork,
			Containers:  []corev1.Container{{Image: p.spec.image, Command: p.spec.command}},
		},
	}
	if p.ready {
		described.Status = runningStatus("")
	}
	if p.crashes {
		described.Status.ContainerStatuses = []corev1.ContainerStatus{{RestartCount: 3}}
	}
	return described
}

func runningStatus(ip string) corev1.PodStatus {
	return corev1.PodStatus{
		Phase:      corev1.PodRunning,
		PodIP:      ip,
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
	}
}

// barePodStatus works out how a pod with no controller fares.
func (w *World) barePodStatus(p corev1.Pod) corev1.PodStatus {
	m := w.nodeMachine(p.Spec.NodeName)
	if m == nil || !m.attachPod() {
		return corev1.PodStatus{Phase: corev1.PodPending}
	}
	return runningStatus(netip.MustParsePrefix(m.bridge).Addr().Next().Next().String())
}
