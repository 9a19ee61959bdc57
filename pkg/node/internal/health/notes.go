package health

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/node/link"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/orders"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// blockedPort names the nodes that are up, and whose bundle service cannot be reached from here.
// That is only a note, since the cluster runs without it.
func blockedPort(ctx context.Context, s *session.Session, n desired.Node) (notes []string) {
	if n.HasAgentOfFirstRelease() {
		return nil
	}
	others := n.Others(cluster.ControlPlane)
	if n.Has(cluster.ControlPlane) {
		others = n.Others(cluster.Roles()...)
	}
	blocked := readiness.Down(ctx, others, func(other cluster.Node) error {
		if err := readiness.Knock(ctx, s, other, link.Port); err != nil && readiness.HostIsUp(ctx, s, other) {
			return err
		}
		return nil
	})
	if len(blocked) == 0 {
		return nil
	}
	var names []string
	for _, other := range blocked {
		names = append(names, other.Name)
	}
	return []string{fmt.Sprintf("TCP %s of %s cannot be reached from here; the cluster works without that port, "+
		"but the `cluster` commands and fetching from other nodes need it", link.Port, strings.Join(names, ", "))}
}

func ownNotes(s *session.Session) (notes []string) {
	if lacking := s.Bundles.LackingForOthers(s.State.InUse()); len(lacking) > 0 {
		notes = append(notes, fmt.Sprintf("this node lacks %s of its bundles that only other nodes need; "+
			"`nodeinstall repair` fetches what they have, and `nodeinstall repair BUNDLE` all of it",
			ui.Size(bundles.Size(lacking))))
	}
	pending, _ := session.PendingAssignments(s.Host.Files)
	for _, a := range slices.DeleteFunc(pending, func(a orders.Assignment) bool { return a.Task == orders.Settle }) {
		notes = append(notes, fmt.Sprintf("this node has yet to finish `%s`, which it does by itself", a.Request))
	}
	return append(notes, keyNotes(s)...)
}
