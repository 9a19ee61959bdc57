package rollout

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// peers is how the other servers of a kind stand.
type peers struct {
	// total counts this server too.
	total int
	down  []string
}

// allow says why a server may not restart now. An unproven change needs all the
// others healthy, as it may not come back. A proven one needs only that the
// service goes on, so that a dead server cannot hold up a certificate's renewal.
func (p peers) allow(service string, changing bool, needed int) error {
	if len(p.down) == 0 || !changing && p.total-1-len(p.down) >= needed {
		return nil
	}
	return step.Advise(
		fmt.Errorf("a restart here could interrupt %s, as it is down on %s", service, strings.Join(p.down, " and ")),
		"%s", readiness.FixOrRemove(p.down[0]))
}

func spare(ctx context.Context, s *session.Session, n desired.Node, c component.Component, client etcd.Client) error {
	if c.Ready == component.ServesQuorum {
		return SpareMember(ctx, n, client, s.Changing())
	}
	if c.Ready != component.ServesAPI && !s.Changing() {
		return nil
	}
	return SpareAPIServer(ctx, s, n, client)
}

// SpareMember says why etcd cannot do without this member for a moment. If it can, the member gives up the lead.
func SpareMember(ctx context.Context, n desired.Node, c etcd.Client, changing bool) error {
	list, err := c.Cluster(ctx)
	if err != nil {
		return err
	}
	voters := list.Voters()
	down := readiness.Down(ctx, voters, func(m etcd.Member) error { return c.Serves(ctx, m.Address()) })
	self := func(m etcd.Member) bool { return m.At(n.Address) }
	if !slices.ContainsFunc(voters, self) || slices.ContainsFunc(down, self) {
		return nil // The quorum that answered does without it already.
	}
	others := peers{total: len(voters)}
	for _, m := range down {
		others.down = append(others.down, n.NameAt(m.Address()))
	}
	if err := others.allow("etcd", changing, len(voters)/2+1); err != nil {
		return err
	}
	HandOver(ctx, c, list, n.Address)
	return nil
}

// HandOver moves the lead away from a member that is about to stop, which
// spares the cluster an election. It is a courtesy, so it cannot fail.
func HandOver(ctx context.Context, c etcd.Client, list etcd.Cluster, address string) {
	if status, err := c.Status(ctx, address); err != nil || !status.Leader {
		return
	}
	for _, m := range list.Voters() {
		if !m.At(address) && c.Serves(ctx, m.Address()) == nil && c.MoveLeader(ctx, address, m.ID) == nil {
			return
		}
	}
}

// SpareAPIServer says why the cluster cannot do without this control plane for a moment.
func SpareAPIServer(ctx context.Context, s *session.Session, n desired.Node, c etcd.Client) error {
	reports, err := record.Reports.All(ctx, c)
	if err != nil {
		return err
	}
	// One that is listed and has never finished its install is not down.
	installed := slices.DeleteFunc(n.Cluster.With(cluster.ControlPlane), func(plane cluster.Node) bool {
		_, reported := reports[plane.Name]
		return !reported && plane.Name != n.Name
	})
	others := peers{total: len(installed)}
	ready := func(plane cluster.Node) error { return s.Clients.APIReady(ctx, plane) }
	for _, plane := range readiness.Down(ctx, installed, ready) {
		others.down = append(others.down, plane.Name)
	}
	if slices.Contains(others.down, n.Name) {
		return nil
	}
	return others.allow("the API", s.Changing(), 1)
}

// raisesQuotaNext orders the restarts that raise a full etcd's quota. The
// members go by name, and each only once the one before runs with the new
// quota, so a change that fails on the first reaches no other.
func raisesQuotaNext(ctx context.Context, n desired.Node, c etcd.Client) error {
	wanted, _ := strconv.ParseInt(n.Cluster.Etcd.ExtraArgs["quota-backend-bytes"], 10, 64)
	own, err := c.Quota(ctx, n.Address)
	if err != nil {
		return err
	}
	if wanted <= own {
		return etcd.ErrFull
	}
	// etcd's own list counts, as a full etcd cannot put a removal on record.
	list, err := c.Cluster(ctx)
	if err != nil {
		return err
	}
	for _, other := range list.Voters() {
		if other.Name >= n.Name {
			continue
		}
		if quota, err := c.Quota(ctx, other.Address()); err != nil || quota < wanted {
			return step.Advise(fmt.Errorf("etcd is full, and %s raises its quota first", other.Name),
				"run the same command on %s", other.Name)
		}
	}
	return nil
}
