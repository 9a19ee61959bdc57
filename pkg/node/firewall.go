package node

import (
	"context"
	"errors"

	"github.com/kubeferry/kubeferry/internal/node/firewall"
	"github.com/kubeferry/kubeferry/internal/node/step"
)

const firewalld = "firewalld.service"

func (m *machine) active(ctx context.Context, unit string) bool {
	s, _ := m.units.State(ctx, unit)
	return s.Active == "active"
}

func (m *machine) firewalldStep() step.Step {
	const group = "firewalld"
	files := m.node.Opening().Firewalld(firewalld)
	return step.Step{
		Name: "open ports in firewalld", Phase: "host",
		Check: func(ctx context.Context) []Change {
			if !m.active(ctx, firewalld) {
				return nil
			}
			changes := m.ledger.Diff(ctx, group, files)
			if m.ledger.Stale(firewalld) {
				changes = append(changes, Change{What: "firewalld must reload"})
			}
			return changes
		},
		Apply: func(ctx context.Context) error {
			if err := m.write(ctx, group, files...); err != nil {
				return err
			}
			if err := firewall.ReloadFirewalld(ctx); err != nil {
				return err
			}
			return m.ledger.Restarted(firewalld)
		},
	}
}

func (m *machine) ufwStep() step.Step {
	return step.Step{
		Name: "open ports in ufw", Phase: "host",
		Check: func(ctx context.Context) (changes []Change) {
			if !firewall.UFWActive() {
				return nil
			}
			missing, _ := firewall.MissingFromUFW(ctx, m.node.Opening().UFW())
			for _, rule := range missing {
				changes = append(changes, Change{What: "ufw lacks: " + rule})
			}
			return changes
		},
		Apply: func(ctx context.Context) error {
			missing, err := firewall.MissingFromUFW(ctx, m.node.Opening().UFW())
			for _, rule := range missing {
				if err == nil {
					err = errors.Join(m.ledger.Remember(beforeUFW+rule, "absent"), firewall.AddToUFW(ctx, rule))
				}
			}
			return err
		},
	}
}
