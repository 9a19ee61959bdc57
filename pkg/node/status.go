package node

import (
	"context"
	"strings"

	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// Status is a node's condition.
type Status struct {
	Node       string         `json:"node"`
	Cluster    string         `json:"cluster"`
	Roles      []cluster.Role `json:"roles"`
	Bundle     string         `json:"bundle"`
	Digest     string         `json:"digest"`
	Kubernetes string         `json:"kubernetes"`
	// Unfinished is "install" or "upgrade" if one was begun and not completed.
	Unfinished string `json:"unfinished,omitempty"`
	// Drift is how programs, units, settings, images and objects differ from the bundle and the kit.
	Drift []Change `json:"drift"`
	// Health is what should run or answer, and does not.
	Health       []Change      `json:"health"`
	Certificates []Certificate `json:"certificates"`
}

// OK reports whether nothing is wrong.
func (s *Status) OK() bool { return len(s.Drift)+len(s.Health) == 0 && s.Unfinished == "" }

// Inspect hashes all that was installed and compares it with the bundle. It changes nothing.
func Inspect(ctx context.Context) (*Status, error) {
	m, err := look(Options{DryRun: true})
	if err != nil {
		return nil, err
	}
	defer m.close()
	return m.status(ctx)
}

func (m *machine) status(ctx context.Context) (*Status, error) {
	if err := m.requireKit(); err != nil {
		return nil, err
	}
	m.ledger.Thorough = true
	if err := m.reconcile(ctx, variant{}); err != nil {
		return nil, err
	}
	b := m.bundles[m.state.Node]
	s := &Status{
		Node: m.node.Name, Cluster: m.node.Cluster.Name, Roles: m.node.Roles, Bundle: b.Contents.Name, Digest: b.Digest().String(), Kubernetes: b.Contents.Kubernetes,
		Drift: []Change{}, Health: []Change{}, Certificates: m.certificates(),
	}
	if !m.state.Installed {
		s.Unfinished = "install"
	} else if m.state.Target != "" {
		s.Unfinished = "upgrade"
	}
	for _, c := range m.run.Changes {
		if strings.HasPrefix(c.Step, step.WaitPrefix) {
			s.Health = append(s.Health, c)
		} else {
			s.Drift = append(s.Drift, c)
		}
	}
	return s, nil
}
