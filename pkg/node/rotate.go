package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

// RotateCA gives this node a kit that carries the next stage of a CA rotation.
func RotateCA(ctx context.Context, opts Options) (*Result, error) {
	return operate(ctx, opts, func(m *machine) error {
		if err := m.requireKit(); err != nil {
			return err
		}
		if err := m.takeKit(ctx); err != nil {
			return err
		}
		return m.reconcile(ctx, variant{})
	})
}

// checkRotation refuses a stage that would cut this node off from the others, or them from it.
func (m *machine) checkRotation(ctx context.Context, next *kit.Kit) error {
	if next.Site.Epoch == m.kit.Site.Epoch || !m.state.Installed {
		return nil
	}
	var behind []string
	if m.isServer() {
		if next.Site.Epoch > m.kit.Site.Epoch+1 {
			return errors.New("the kit is more than one stage of CA rotation ahead of this node; give it the kits that it missed, or run `nodeinstall reset` and install it again")
		}
		if next.Site.Stage() == kit.TrustBoth { // Trusting more cuts no one off.
			return nil
		}
		b, err := m.readBoard(ctx)
		if err != nil {
			return fmt.Errorf("find out whether the other nodes are ready for this stage of CA rotation: %w", err)
		}
		for _, n := range b.nodes {
			if n.Report.Epoch < next.Site.Epoch-1 {
				behind = append(behind, n.Name)
			}
		}
	} else {
		behind = refusing(ctx, m.node.Cluster.With(cluster.ControlPlane), next)
	}
	if len(behind) > 0 {
		return fmt.Errorf("%s did not finish the previous stage of CA rotation, so nothing was changed\ngive it that stage's kit, or take a dead node out with `nodeinstall remove`", strings.Join(behind, ", "))
	}
	return nil
}

// refusing lists the control planes that a worker could not use with a kit.
func refusing(ctx context.Context, planes []cluster.Node, k *kit.Kit) (names []string) {
	for _, n := range planes {
		identity, err := pki.Client(k.Authority(kit.KubernetesCA).Cert, k.Pair(kit.Kubelet))
		var api *kube.Client
		if err == nil {
			api, err = kube.New(config.DirectAPI(n), identity)
		}
		if err == nil {
			_, err = api.Node(ctx, k.Node.Name)
			api.Close()
		}
		if err != nil && slices.ContainsFunc(k.Cluster.Nodes, named(n.Name)) {
			names = append(names, n.Name)
		}
	}
	return names
}

// refreshSystemPods restarts the pods that read the CAs only at their start,
// before any API server shows them a certificate from the new one.
func (m *machine) refreshSystemPods() []step.Step {
	if !m.state.Installed || m.kit.Site.Stage() != kit.Reissue || m.state.Report.Epoch == m.kit.Site.Epoch || !m.node.Has(cluster.ControlPlane) {
		return nil
	}
	return []step.Step{m.publishStep(false), m.coreStep(), m.run.Await("cluster", m.coreRollout())}
}
