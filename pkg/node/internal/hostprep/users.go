package hostprep

import (
	"context"
	"fmt"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// userSteps make the components' users and their folders. A user stays after a reset, as does the data that it owns.
func userSteps(s *session.Session, all component.List) (steps []step.Step) {
	for _, c := range all {
		if c.User == "" {
			continue
		}
		steps = append(steps, step.Step{
			Name:  "make the user " + c.User + " and its folders",
			Phase: "host",
			Check: func(ctx context.Context) []step.Change { return wrongOwners(ctx, s.Host, c) },
			Apply: func(ctx context.Context) error { return makeUser(ctx, s, c) },
		})
	}
	return steps
}

func wrongOwners(ctx context.Context, h host.Host, c component.Component) (changes []step.Change) {
	for _, folder := range c.UserFolders {
		want := fmt.Sprintf("%s:%s %s", folder.Owner, c.User, folder.Mode)
		out, err := h.Run(ctx, "stat", "--dereference", "--format=%U:%G %a", folder.Path)
		switch have := strings.TrimSpace(string(out)); {
		case err != nil:
			changes = append(changes, step.Change{What: folder.Path + " is missing"})
		case have != want:
			what := fmt.Sprintf("%s has the owner and mode %s, not %s", folder.Path, have, want)
			changes = append(changes, step.Change{What: what})
		}
	}
	return changes
}

func makeUser(ctx context.Context, s *session.Session, c component.Component) error {
	h := s.Host
	if _, err := h.Run(ctx, "systemd-sysusers", "--inline", "u "+c.User+" -"); err != nil {
		return step.Advise(err, "add the system user and group %s by hand, and run the same command again", c.User)
	}
	for _, folder := range c.UserFolders {
		if !folder.HoldsData {
			if err := s.Ledger.Expect(folder.Path); err != nil {
				return err
			}
		}
		// With five digits, a mode also clears the folder's set-group-ID bit.
		_, err := h.Run(ctx, "install", "--directory", "--owner="+folder.Owner, "--group="+c.User,
			fmt.Sprintf("--mode=%05s", folder.Mode), h.Files.Resolve(folder.Path))
		if err != nil {
			return err
		}
	}
	return nil
}
