package fake

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	cniConfig  = "/etc/cni/net.d/10-flannel.conflist"
	subnetFile = "/run/flannel/subnet.env"
	// nodeGrace is how long a Node stays Ready after its kubelet has gone silent.
	nodeGrace = 40 * time.Second
)

// kubelet is a running one. It reads its credentials, and registers its Node, once.
type kubelet struct {
	node, version string
	config        kubeconfig
	registered    bool
	started       time.Time
	// stalledUntil is when it starts static pods again.
	stalledUntil time.Time
}

func (m *Machine) startKubelet(u *unit) error {
	given := u.file.flags
	config, err := m.kubeconfig(given["kubeconfig"])
	switch {
	case err != nil:
		return err
	case !m.disk.Exists(given["config"]):
		return errors.New("failed to load the kubelet's config file")
	case !m.runs(containerdUnit):
		return errors.New("validate service connection: connection refused")
	}
	m.kubelet = &kubelet{
		node:    given["hostname-override"],
		version: u.program.Version,
		config:  config,
		started: m.world.now,
	}
	return m.disk.MkdirAll(given["root-dir"]+"/pods", 0o750)
}

// kubeletStore returns the etcd member behind the API server that the kubelet reaches, or nil.
func (m *Machine) kubeletStore() *etcdServer {
	if m.kubelet == nil {
		return nil
	}
	e, _ := m.dialAPI(m.kubelet.config)
	return e
}

func (w *World) runKubernetes() {
	var controller *etcdServer
	for _, m := range w.machines {
		if controller == nil {
			controller = m.controllerStore(controllerManager)
		}
	}
	schedules := slices.ContainsFunc(w.machines, func(m *Machine) bool { return m.controllerStore(scheduler) != nil })
	var reporting []string
	for _, m := range w.machines {
		if e := m.kubeletStore(); e != nil {
			m.reportNode(e)
			m.runPods(e, controller != nil && schedules)
			reporting = append(reporting, m.kubelet.node)
		}
	}
	if controller == nil {
		clear(w.silentSince)
		return
	}
	for _, name := range slices.Sorted(maps.Keys(controller.state.api.nodes)) {
		w.controlNode(controller, name, slices.Contains(reporting, name))
	}
}

// reportNode ignores a failure to write, which a later round makes up for.
func (m *Machine) reportNode(e *etcdServer) {
	k := m.kubelet
	if !k.registered {
		err := e.createNode(corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: k.node}})
		k.registered = err == nil || apierrors.IsAlreadyExists(err)
	}
	status, message := corev1.ConditionTrue, ""
	if !m.runs(containerdUnit) || !m.disk.Exists(cniConfig) {
		status, message = corev1.ConditionFalse, "the container runtime or its network is not ready"
	}
	node := e.state.api.nodes[k.node]
	if node != nil && (readyStatus(node) != status || node.Status.NodeInfo.KubeletVersion != k.version) {
		_ = e.editNode(k.node, func(n *corev1.Node) {
			n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, Message: message}}
			n.Status.NodeInfo.KubeletVersion = k.version
			n.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.Address}}
		})
	}
}

func readyStatus(node *corev1.Node) corev1.ConditionStatus {
	if node == nil || len(node.Status.Conditions) == 0 {
		return corev1.ConditionUnknown
	}
	return node.Status.Conditions[0].Status
}

// controlNode is the controller manager's care of a Node. A new Node never gets a range that another has had.
func (w *World) controlNode(e *etcdServer, name string, reports bool) {
	node := e.state.api.nodes[name]
	if node.Spec.PodCIDR == "" {
		_ = e.editNode(name, func(n *corev1.Node) {
			w.podRanges++
			n.Spec.PodCIDR = fmt.Sprintf("10.244.%d.0/24", w.podRanges%256)
		})
	}
	if reports || readyStatus(node) == corev1.ConditionUnknown {
		delete(w.silentSince, name)
		return
	}
	w.silentSince[name] = cmp.Or(w.silentSince[name], w.now)
	if w.due(w.silentSince[name].Add(nodeGrace)) {
		_ = e.editNode(name, func(n *corev1.Node) {
			n.Status.Conditions[0].Status = corev1.ConditionUnknown
			n.Status.Conditions[0].Message = "Kubelet stopped posting node status."
		})
	}
}
