package remote

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kubeferry/kubeferry/internal/node/link"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/clients"
	"github.com/kubeferry/kubeferry/pkg/node/internal/orders"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// Participants lists the servers, and the workers that have joined. With the API away, the kit's workers stand in.
func Participants(ctx context.Context, s *session.Session) (nodes []cluster.Node) {
	objects, err := record.OwnNodes(ctx, s)
	joined := map[string]bool{}
	for _, o := range objects {
		joined[o.Name] = true
	}
	for _, n := range s.Node().Cluster.Nodes {
		if err != nil || joined[n.Name] || n.Has(cluster.Etcd, cluster.ControlPlane) {
			nodes = append(nodes, cluster.Node{Name: n.Name, Address: n.Address, Roles: n.Roles})
		}
	}
	for _, o := range objects { // It has joined with a newer kit than this node's.
		if !isListed(nodes, o.Name) && s.State.Members.RemovedAt(o.Name) == 0 {
			nodes = append(nodes, clients.AsWorker(o))
		}
	}
	slices.SortFunc(nodes, func(a, b cluster.Node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes
}

// ifUnreachable is the advice for a node that is up, and whose bundle service does not answer.
func ifUnreachable(name string) string {
	return fmt.Sprintf("run `nodeinstall status` on %[2]s, and let TCP %[1]s through to it; if it was reset, "+
		"run `nodeinstall up --kit KITS` there or `nodeinstall remove %[2]s` here; "+
		"if it is from kubeferry 0.1, upgrade it once by hand", link.Port, name)
}

// checkNodes refuses an order that some node would never carry out. It returns those that are off, and can catch up.
func checkNodes(ctx context.Context, s *session.Session, o orders.Order) (off []string, _ error) {
	answers, silent := askProgress(ctx, s, o.Nodes)
	down := readiness.Down(ctx, o.Nodes, func(n cluster.Node) error {
		if silent[n.Name] == nil || readiness.HostIsUp(ctx, s, n) {
			return nil
		}
		return silent[n.Name]
	})
	var faults []step.Change
	for _, n := range o.Nodes {
		isNeeded := o.Kind == orders.Upgrade || o.Kind == orders.Apply && n.Has(cluster.Etcd, cluster.ControlPlane)
		switch {
		case answers[n.Name].Refuses:
			faults = append(faults, step.ChangeOf(fmt.Errorf("%s refuses `cluster` commands, as %w", n.Name, errSwitchedOff)))
		case silent[n.Name] == nil:
		case !isListed(down, n.Name):
			faults = append(faults, step.Change{What: silent[n.Name].Error(), Next: ifUnreachable(n.Name)})
		case isNeeded:
			faults = append(faults, step.Change{
				What: fmt.Sprintf("%s does not answer, and `%s` cannot do without it", n.Name, o.Request),
				Next: readiness.FixOrRemove(n.Name),
			})
		default:
			off = append(off, n.Name)
		}
	}
	if len(faults) > 0 {
		return nil, step.Err(append(faults, step.Change{What: "nothing was changed"}))
	}
	return off, context.Cause(ctx)
}
