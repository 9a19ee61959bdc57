package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

// Certificate is one of the node's certificates. Expires is zero if it is missing or unreadable.
type Certificate struct {
	Name    string    `json:"name"`
	Path    string    `json:"path"`
	Expires time.Time `json:"expires"`
	CA      bool      `json:"ca"`
}

// Certificates lists the certificates on this node.
func Certificates() ([]Certificate, error) {
	m, err := look(Options{})
	if err != nil {
		return nil, err
	}
	defer m.close()
	if err := m.requireKit(); err != nil {
		return nil, err
	}
	return m.certificates(), nil
}

func (m *machine) certificates() (list []Certificate) {
	for _, leaf := range kit.Leaves(m.node.Cluster, m.node.Node) {
		list = append(list, Certificate{leaf.Name, m.node.LeafPath(leaf.Name), first(m.installedPair(leaf.Name).Cert).NotAfter, false})
	}
	for _, file := range kit.Shared(m.node.Node) {
		if name, isCA := strings.CutSuffix(file, ".crt"); isCA {
			data, _ := os.ReadFile(config.PKI + file)
			list = append(list, Certificate{name, config.PKI + file, first(data).NotAfter, true})
		}
	}
	return list
}

// Kubeconfig returns a new administrator's kubeconfig, for use from any host that can reach this control plane.
func Kubeconfig() ([]byte, error) {
	m, err := look(Options{})
	if err != nil {
		return nil, err
	}
	defer m.close()
	if err := m.requireControlPlane(); err != nil {
		return nil, err
	}
	c, ca := m.node.Cluster, m.kit.Authority(kit.KubernetesCA)
	admin, err := ca.Issue(kit.AdminRequest(), c.Certificates.Lifetime())
	if err != nil {
		return nil, err
	}
	return kube.Kubeconfig{Cluster: c.Name, User: kit.Admin, Server: config.PublicAPI(c, m.node.Node), CA: ca.Cert, Pair: admin}.Marshal()
}

func (m *machine) requireControlPlane() error {
	if err := m.requireKit(); err != nil || m.node.Has(cluster.ControlPlane) {
		return err
	}
	return fmt.Errorf("%s is not a control plane; run this on %s", m.node.Name, m.node.Cluster.With(cluster.ControlPlane)[0].Name)
}

// Renew replaces this node's certificates, and restarts what must restart. It
// needs nothing to be running, and does not wait for a quorum that is not there.
// With onlyDue, it does nothing while a third of their life is left.
func Renew(ctx context.Context, onlyDue bool, opts Options) (*Result, error) {
	return operate(ctx, opts, func(m *machine) error {
		if err := m.requireKit(); err != nil {
			return err
		}
		if err := errors.Join(m.takeKit(ctx), m.loadBundles(ctx)); err != nil || onlyDue && !m.due() {
			return err
		}
		// The files come first, so that they are renewed whatever else fails.
		keys, credentials := m.credentials(true)
		if err := m.run.Run(ctx, m.saveStep("host"), keys); err != nil || opts.DryRun {
			return err
		}
		if err := m.run.Run(ctx, m.revive()...); err != nil {
			return fmt.Errorf("the certificates are renewed, but %w", err)
		}
		patience := m.run.Timeout
		m.run.Timeout = min(patience, 15*time.Second)
		others := m.clusterUp()
		if m.isServer() {
			others = m.quorum()
		}
		absent := m.run.Until(ctx, others)
		if m.run.Timeout = patience; absent == nil {
			return m.reconcile(ctx, variant{})
		}
		m.out.Linef("note: the certificates are renewed, and the cluster is not back yet; run `nodeinstall certs renew` on the other nodes")
		var pods []step.Step
		for _, name := range config.StaticPods() {
			if m.node.Has(cluster.ControlPlane) {
				pods = append(pods, staticPod{m, name, credentials}.step())
			}
		}
		return m.run.Run(ctx, pods...)
	})
}

// revive starts the node's daemons if they are down or their files changed.
func (m *machine) revive() (steps []step.Step) {
	if m.node.Has(cluster.Etcd) {
		steps = append(steps, m.startEtcdStep())
	}
	for _, unit := range []string{config.Containerd, config.Balancer, config.Kubelet} {
		if hasPath(m.node.Units(), config.UnitDir+unit) {
			steps = append(steps, m.startStep("host", unit))
		}
	}
	return steps
}
