package hostprep

import (
	"context"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/firewall"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const (
	firewalld      = "firewalld.service"
	firewalldGroup = "firewalld"
)

func opening(n desired.Node, all component.List) firewall.Opening {
	o := firewall.Opening{
		Ports: component.Collect(all, func(c component.Component) []string { return c.Opens }),
		Calls: component.Collect(all, func(c component.Component) []string { return c.Calls }),
	}
	if n.Kubernetes() {
		o.Pods = n.Cluster.Network.Pods
	}
	return o
}

func firewalldFiles(o firewall.Opening) []ledger.File {
	return ledger.InGroup(firewalldGroup, o.Firewalld(firewalld)...)
}

func firewalldStep(s *session.Session, o firewall.Opening) step.Step {
	return step.Step{
		Name:  "open ports in firewalld",
		Phase: "host",
		Check: func(ctx context.Context) []step.Change {
			if !s.Host.IsActive(ctx, firewalld) {
				return nil
			}
			changes := s.Ledger.Diff(ctx, firewalldFiles(o))
			if s.Ledger.Stale(firewalld) {
				changes = append(changes, step.Change{What: "firewalld must reload"})
			}
			return changes
		},
		Apply: func(ctx context.Context) error {
			if err := s.Write(ctx, firewalldFiles(o)...); err != nil {
				return err
			}
			if err := firewall.ReloadFirewalld(ctx, s.Host.Commands); err != nil {
				return err
			}
			return s.Ledger.Restarted(firewalld)
		},
	}
}

// ReloadFirewall has firewalld, if it runs, forget the files that a reset has removed.
func ReloadFirewall(ctx context.Context, h host.Host) error {
	if !h.IsActive(ctx, firewalld) {
		return nil
	}
	return firewall.ReloadFirewalld(ctx, h.Commands)
}

// OpenedFirewalld reports whether the ledger has files of firewalld's.
func OpenedFirewalld(l *ledger.Ledger) bool { return len(l.Group(firewalldGroup)) > 0 }

func ufwStep(s *session.Session, o firewall.Opening) step.Step {
	commands := s.Host.Commands
	rules := func() []string { return append(o.UFW(), o.UFWOutgoing(s.Host.Files)...) }
	return step.Step{
		Name:  "open ports in ufw",
		Phase: "host",
		Check: func(ctx context.Context) (changes []step.Change) {
			if !firewall.UFWActive(s.Host.Files, commands) {
				return nil
			}
			missing, _ := firewall.MissingFromUFW(ctx, commands, rules())
			for _, rule := range missing {
				changes = append(changes, step.Change{What: "ufw lacks: " + rule})
			}
			return changes
		},
		Apply: func(ctx context.Context) error {
			missing, err := firewall.MissingFromUFW(ctx, commands, rules())
			if err != nil {
				return err
			}
			for _, rule := range missing {
				if err := s.Ledger.Remember(beforeUFW+rule, "absent"); err != nil {
					return err
				}
				if err := firewall.AddToUFW(ctx, commands, rule); err != nil {
					return err
				}
			}
			return nil
		},
	}
}
