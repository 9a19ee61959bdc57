package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
)

// siteFilesStep writes and removes the site's files that no unit is known to read. Removing
// them comes before any wait, since one of them may keep a program from starting all the same.
func (p *plan) siteFilesStep() step.Step {
	s := p.s
	files, unrendered := p.components.Named(component.SiteName).Files()
	return step.Step{
		Name:  "write the site's files",
		Phase: "host",
		Check: func(ctx context.Context) []step.Change {
			if unrendered != nil {
				return []step.Change{step.ChangeOf(unrendered)}
			}
			changes := s.Ledger.Diff(ctx, files)
			for _, path := range p.departedSiteFiles() {
				changes = append(changes, step.Change{What: path + " is no longer needed"})
			}
			return changes
		},
		Apply: func(ctx context.Context) error {
			if unrendered != nil {
				return unrendered
			}
			if err := s.Ledger.Withdraw(p.departedSiteFiles()); err != nil {
				return err
			}
			return s.Write(ctx, files...)
		},
	}
}

// departedSiteFiles leaves a unit's files to its restart, and a static pod's copies until that pod has gone.
func (p *plan) departedSiteFiles() []string {
	return slices.DeleteFunc(p.s.Ledger.LeftOver(component.SiteGroup, p.node.SiteFiles()), func(path string) bool {
		reads := func(c component.Component) bool {
			return slices.Contains(p.s.Ledger.ReadBy(component.SiteGroup, c.Unit), path)
		}
		return strings.HasPrefix(path, config.PodCopies) || slices.ContainsFunc(p.components, reads)
	})
}
