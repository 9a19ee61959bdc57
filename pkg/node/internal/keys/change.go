package keys

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// Occasion is the state of the cluster in which a control plane takes a kit.
type Occasion int

// The occasions.
const (
	Serving Occasion = iota
	// Restoring means that etcd's data is about to be replaced.
	Restoring
	// Stopped means that a CA has expired, so that no API server is of any use.
	Stopped
)

// CheckChange refuses a kit whose keys an installed control plane cannot take now. abrupt is true
// if the node's old keys are of no use, so that it must neither wait for a turn nor go back to them.
func CheckChange(ctx context.Context, s *session.Session, occasion Occasion) (abrupt bool, err error) {
	own, next := standingOf(s.Own.Kit), standingOf(s.Kit.Kit)
	switch {
	case s.Lost.Kit && occasion == Serving:
		return false, checkReplacement(ctx, s, next)
	case own.equal(next):
		return false, nil
	case occasion == Stopped:
		return true, nil
	}
	onlyAcceptsMore := own.uses() == next.uses() && !next.drops(own)
	var all map[string]standing
	if occasion == Restoring || onlyAcceptsMore { // Both can do without etcd.
		all, err = readStandings(ctx, s)
	} else {
		all, err = session.Ask(ctx, s, "etcd", readStandings)
	}
	others := otherPlanes(s)
	switch {
	case occasion == Restoring && (err != nil || len(others) == 0):
		return true, nil //nolint:nilerr // Without etcd, no API server works with the old keys either.
	case err != nil && onlyAcceptsMore:
		return false, nil //nolint:nilerr // Accepting more cuts no one off.
	case err != nil:
		return false, fmt.Errorf("find out whether the cluster is ready for this stage of key rotation: %w", err)
	case next.reachedByAnother(all, s.Kit.Node.Name):
		return next.Epoch > own.Epoch+1, nil
	}
	if err := judgeChange(own, next, all, others); err != nil || !next.drops(own) {
		return false, err
	}
	return false, awaitEndOfUse(ctx, s, next)
}

func readStandings(ctx context.Context, s *session.Session) (map[string]standing, error) {
	c, err := s.Clients.Etcd()
	if err != nil {
		return nil, err
	}
	return standings.All(ctx, c)
}

func otherPlanes(s *session.Session) (names []string) {
	for _, n := range s.Node().Others(cluster.ControlPlane) {
		names = append(names, n.Name)
	}
	return names
}

func takeStage(epoch int) string {
	return fmt.Sprintf("`nodeinstall certs rotate-keys --kit SITE/%s`", kit.KeyStageFolder(epoch))
}

// judgeChange says why a control plane may not be the first to move to a stage. One that is off counts as any other.
func judgeChange(own, next standing, all map[string]standing, others []string) error {
	if next.Epoch > own.Epoch+1 {
		return step.Advise(errors.New("the kit is more than one stage of key rotation ahead of this node"),
			"run %s on every control plane first", takeStage(own.Epoch+1))
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if slices.Contains(others, name) && all[name].Epoch >= next.Epoch {
			return step.Advise(fmt.Errorf("%s has other new keys, from another copy of the site folder", name),
				"use the kits of that copy, or rebuild it on %s with `nodeinstall site recover %s -o DIR`",
				name, session.KitFile)
		}
	}
	behind := slices.DeleteFunc(slices.Clone(others), func(name string) bool { return all[name].Epoch >= own.Epoch })
	if len(behind) == 0 {
		return checkAllAccept(next, all, others)
	}
	return step.Advise(
		fmt.Errorf("%s did not finish the previous stage of key rotation, so nothing was changed",
			strings.Join(behind, ", ")),
		"run %s on %s; if it is gone for good, run `nodeinstall remove %[2]s` on a control plane",
		takeStage(own.Epoch), behind[0])
}

// checkAllAccept finds a control plane that took the previous stage from another copy of the site folder.
func checkAllAccept(next standing, all map[string]standing, others []string) error {
	for _, name := range others {
		if !slices.Contains(all[name].accepted(), next.uses()) {
			return step.Advise(
				fmt.Errorf("%s could not read what this node would encrypt, as its new keys are from "+
					"another copy of the site folder", name),
				"run `nodeinstall remove %s` here and `nodeinstall reset` there, "+
					"then install it again with this folder's kit of the previous stage", name)
		}
	}
	return nil
}

// checkReplacement is for a node that has lost its kit, and that a boot would start with whatever keys it is given.
func checkReplacement(ctx context.Context, s *session.Session, next standing) error {
	installed := config.InstalledKeys(s.Host.Files.ReadFile)
	if len(installed) == 0 || installed[0] == next.uses() {
		return nil
	}
	all, err := session.Ask(ctx, s, "etcd", readStandings)
	if err != nil {
		return err
	}
	if err := checkNotOutdated(s, all); err != nil {
		return err
	}
	return s.WithEtcd(func(ctx context.Context, c etcd.Client) error {
		return checkNotAhead(ctx, s, c, all, false)
	})(ctx)
}
