package plan

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/apps"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/certs"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/hostprep"
	"github.com/kubeferry/kubeferry/pkg/node/internal/packages"
	"github.com/kubeferry/kubeferry/pkg/node/internal/rollout"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// Renewal is pending in the ledger from when new certificates are written until all that reads them has restarted.
const Renewal = "certificates"

// writeFiles writes what no running program depends on, and starts nothing.
func (p *plan) writeFiles() []step.Step {
	s := p.s
	steps := slices.Concat(
		s.Bundles.StageSteps(s.Run, s.State.InUse(), p.opts.Thorough),
		[]step.Step{s.SaveStep("verify")},
		p.packageSteps(),
		p.refreshSystemPods(),
		hostprep.Steps(s, p.node, p.components),
		[]step.Step{s.FilesStep("programs", "install programs", p.programs()), hostprep.RootStep(s, p.node)},
		[]step.Step{hostprep.SudoStep(s), p.credentialsStep()},
		[]step.Step{p.siteFilesStep()})
	if p.node.Has(cluster.ControlPlane) {
		steps = append(steps, p.kubeadmStep())
	}
	return append(steps, p.unitsStep())
}

// packageSteps are for `status` and `repair`, and for the applications that a new node takes from
// the cluster. The commands that bring a bundle install its packages in preflight.
func (p *plan) packageSteps() []step.Step {
	if !p.opts.Thorough && (p.s.State.Installed || len(p.s.State.Apps) == 0) {
		return nil
	}
	return packages.RepairSteps(p.s)
}

func (p *plan) programs() []ledger.File {
	return p.s.Bundles.Programs(&p.s.State, p.components.RunBy())
}

func (p *plan) credentialsStep() step.Step {
	s := p.s
	files := slices.Concat(p.credentials.Files, p.credentials.Seed)
	return step.Step{
		Name:  "write keys and certificates",
		Phase: "host",
		Check: func(ctx context.Context) []step.Change {
			if p.noCredentials != nil {
				return []step.Change{step.ChangeOf(p.noCredentials)}
			}
			return s.Ledger.Diff(ctx, files)
		},
		Apply: func(ctx context.Context) error {
			if p.noCredentials != nil {
				return p.noCredentials
			}
			defer s.Clients.Close()
			if err := p.stopCutOff(ctx); err != nil {
				return err
			}
			if err := s.Ledger.Invalidate(Renewal); err != nil {
				return err
			}
			return s.Write(ctx, files...)
		},
	}
}

// stopCutOff stops the programs whose credentials nobody accepts any more. They
// could never get a turn to restart, and once stopped they need none. etcd
// reads its own certificates as it goes, and its CAs only at its start.
func (p *plan) stopCutOff(ctx context.Context) error {
	c := p.credentials
	if !p.s.State.Installed || !c.Expired && !c.CutOver {
		return nil
	}
	if err := rollout.StopControlPlane(ctx, p.s); err != nil || !c.CutOver || !p.node.Has(cluster.Etcd) {
		return err
	}
	return p.s.Host.Units.Stop(ctx, config.Etcd)
}

// unitsStep saves a first install from reloading systemd for each unit. Those that run are left to their own steps.
func (p *plan) unitsStep() step.Step {
	s := p.s
	var files []ledger.File
	return step.Step{
		Name:  "write settings and systemd units",
		Phase: "host",
		Check: func(ctx context.Context) []step.Change {
			// In a dry run, each component's own step shows its files.
			if !s.State.Installed && !s.Run.DryRun {
				stopped := slices.DeleteFunc(slices.Clone(p.components), func(c component.Component) bool {
					return c.Unit == "" || s.Host.IsActive(ctx, c.Unit)
				})
				files, _ = stopped.Files() // A component's own step reports a failure.
			}
			changes := s.Ledger.Diff(ctx, files)
			if len(changes) == 0 && s.Ledger.Stale(config.Reload) {
				return []step.Change{{What: "systemd must reload"}}
			}
			return changes
		},
		Apply: func(ctx context.Context) error {
			if err := s.Write(ctx, files...); err != nil {
				return err
			}
			return s.ReloadUnits(ctx)
		},
	}
}

// leftovers lists the files that the node has had, and no longer needs.
func (p *plan) leftovers() []string {
	files, err := p.components.Files()
	if err != nil || p.noCredentials != nil || len(apps.Unreadable(p.s)) > 0 { // What is needed is not known.
		return nil
	}
	files = slices.Concat(files, p.credentials.Files, p.programs())
	var paths []string
	for _, group := range []string{
		component.UnitsGroup, component.SettingsGroup, component.BalancerGroup, component.SiteGroup,
		certs.Group, bundles.ProgramsGroup,
	} {
		paths = append(paths, p.s.Ledger.LeftOver(group, files)...)
	}
	slices.Sort(paths)
	return paths
}

func (p *plan) leftoversStep() step.Step {
	s := p.s
	return step.Step{
		Name:  "remove what is no longer needed",
		Phase: "host",
		Check: func(context.Context) (changes []step.Change) {
			for _, file := range p.leftovers() {
				changes = append(changes, step.Change{What: file + " is no longer needed"})
			}
			return changes
		},
		Apply: func(ctx context.Context) error {
			paths := p.leftovers()
			own := s.Ledger.Group(component.UnitsGroup) // A unit among the site's files is not kubeferry's to stop.
			for _, file := range paths {
				if path.Dir(file)+"/" != config.UnitDir || !slices.Contains(own, file) {
					continue
				}
				if err := s.Host.Units.Stop(ctx, path.Base(file)); err != nil {
					return err
				}
				s.Host.Units.Forget(ctx, path.Base(file)) // One that had to be killed would stay listed as failed.
			}
			if err := s.Ledger.Release(paths); err != nil {
				return err
			}
			return s.Host.Units.Reload(ctx)
		},
	}
}

func ledgerStep(s *session.Session) step.Step {
	AssumeLedger(s, s.Node())
	return step.Step{
		Name:  "rebuild the ledger",
		Phase: "verify",
		Check: step.Unless(func(context.Context) error {
			return fmt.Errorf("%s is missing or damaged", session.LedgerFile)
		}),
		Apply: func(context.Context) error {
			s.Lost.Ledger = false
			return s.Ledger.Save()
		},
	}
}

// AssumeLedger puts on a lost ledger all that the plan would have written for a node.
func AssumeLedger(s *session.Session, n desired.Node) {
	all := component.All(n)
	credentials, _ := n.Node.Credentials(n.Kit, nil) // Only the paths matter.
	files := slices.Concat(
		ledger.InGroup(certs.Group, credentials...),
		s.Bundles.Programs(&s.State, all.RunBy()),
		hostprep.Files(s.Host, n, all),
		[]ledger.File{component.EtcdGuardFile(n), cniFile(n)})
	for _, c := range all {
		if c.Stage == component.ControlPlane {
			files = append(files, ledger.File{Path: config.Manifests + c.Name + ".yaml"})
			continue
		}
		own, _ := component.List{c}.Files()
		files = append(files, own...)
	}
	folders, _ := all.Folders()
	s.Ledger.Assume(files, folders)
}

func cniFile(n desired.Node) ledger.File {
	return ledger.InGroup("cni", n.Private(config.CNIFile()))[0]
}
