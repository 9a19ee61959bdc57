package hostprep

import (
	"context"
	"slices"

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
	o.Ports = withoutRepeats(o.Ports)
	if n.Kubernetes() {
		o.Pods = n.Cluster.Network.Pods
	}
	return o
}

// FirewallSteps open the components' ports, and close those that none has any more.
func FirewallSteps(s *session.Session, n desired.Node, all component.List) []step.Step {
	open := opening(n, all)
	return []step.Step{firewalldStep(s, open), ufwStep(s, open)}
}

// withoutRepeats keeps the order. A site may list a port that a component opens too.
func withoutRepeats(ports []string) (once []string) {
	for _, port := range ports {
		if !slices.Contains(once, port) {
			once = append(once, port)
		}
	}
	return once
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

func readUFW(ctx context.Context, h host.Host, o firewall.Opening) (firewall.UFWState, error) {
	if !firewall.UFWActive(h.Files, h.Commands) {
		return firewall.UFWState{}, nil
	}
	return firewall.ReadUFW(ctx, h.Commands, append(o.UFW(), o.UFWOutgoing(h.Files)...))
}

// ClosingUFWRules lists the site's own rules that refuse traffic which the node needs.
func ClosingUFWRules(ctx context.Context, h host.Host, n desired.Node) []string {
	state, _ := readUFW(ctx, h, opening(n, component.All(n))) // The step that opens the ports reports a failure.
	return state.Closing
}

func ufwStep(s *session.Session, o firewall.Opening) step.Step {
	return step.Step{
		Name:  "open ports in ufw",
		Phase: "host",
		Check: func(ctx context.Context) (changes []step.Change) {
			state, _ := readUFW(ctx, s.Host, o) // After a failure all rules count as missing.
			for _, rule := range state.Missing {
				changes = append(changes, step.Change{What: "ufw lacks: " + rule})
			}
			for _, rule := range state.Surplus {
				changes = append(changes, step.Change{What: "ufw no longer needs: " + rule})
			}
			return changes
		},
		Apply: func(ctx context.Context) error {
			state, err := readUFW(ctx, s.Host, o)
			if err != nil {
				return err
			}
			for _, rule := range state.Surplus {
				if err := firewall.DeleteFromUFW(ctx, s.Host.Commands, rule); err != nil {
					return err
				}
				if err := s.Ledger.Forget(beforeUFW + rule); err != nil { // The site may add its own.
					return err
				}
			}
			for _, rule := range state.Missing {
				if err := s.Ledger.Remember(beforeUFW+rule, "absent"); err != nil {
					return err
				}
				if err := firewall.AddToUFW(ctx, s.Host.Commands, rule); err != nil {
					return err
				}
			}
			return nil
		},
	}
}
