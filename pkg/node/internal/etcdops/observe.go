package etcdops

import (
	"context"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// survey asks every other etcd node's peer port, and each cluster that is found whether it has a quorum.
func survey(ctx context.Context, s *session.Session, n desired.Node) ([]peerView, error) {
	return surveyOtherClusters(ctx, s, n, "")
}

// surveyOtherClusters is survey, but asks nothing more of the members of the cluster with the ID known.
func surveyOtherClusters(ctx context.Context, s *session.Session, n desired.Node, known string) ([]peerView, error) {
	id, err := s.Clients.Identity(kit.EtcdCA)
	if err != nil {
		return nil, err
	}
	others := n.Others(cluster.Etcd)
	peers := make([]peerView, len(others))
	_ = parallel.Each(ctx, len(others)+1, others, func(i int, other cluster.Node) error {
		peers[i] = peerView{name: other.Name, Answer: s.Host.Peers.AskPeerPort(ctx, id, other.Address)}
		if running := peers[i].Running; running != nil && running.ID != known {
			peers[i].askQuorum(ctx, s, other.Address)
		}
		return nil
	})
	return peers, nil
}

func (p *peerView) askQuorum(ctx context.Context, s *session.Session, address string) {
	c, err := s.Clients.EtcdAt(address)
	if err != nil {
		return
	}
	defer c.Close()
	current, err := c.Cluster(ctx)
	if err != nil {
		return
	}
	p.quorum = true
	p.Running = &current
	// An origin that came out of a backup names another cluster.
	if origin, err := record.OriginKey.Get(ctx, c); err == nil && origin.Cluster == current.ID {
		p.origin = origin
	}
}

// askSelf returns this node's own member's view, or nil if it does not answer.
func askSelf(ctx context.Context, s *session.Session, n desired.Node) *etcd.Cluster {
	id, err := s.Clients.Identity(kit.EtcdCA)
	if err != nil {
		return nil
	}
	return s.Host.Peers.AskPeerPort(ctx, id, n.Address).Running
}

// HasData reports whether the node's etcd has a log, and so would not start from nothing.
func HasData(s *session.Session) bool {
	names, _ := s.Host.Files.ReadDir(component.EtcdLog(s.Kit.Cluster))
	return s.Host.Exists(component.EtcdData(s.Kit.Cluster)) &&
		slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, ".wal") })
}

// hasTrace reports whether anything here says that the site has had a cluster:
// data that was moved aside, a backup, or a kit that has outgrown the first cluster file.
func hasTrace(s *session.Session, n desired.Node) bool {
	grown := slices.ContainsFunc(n.Cluster.With(cluster.Etcd), func(member cluster.Node) bool {
		return !slices.Contains(n.Kit.Site.Founders, member.Name)
	})
	holds := func(dir, prefix, suffix string) bool {
		names, _ := s.Host.Files.ReadDir(dir)
		return slices.ContainsFunc(names, func(name string) bool {
			return strings.HasPrefix(name, prefix) && strings.HasSuffix(name, suffix)
		})
	}
	settings := n.Cluster.Etcd
	return grown || s.State.Member.Joining || s.Lost.State ||
		holds(settings.DataDir, asidePrefix, "") || holds(settings.Backups.Dir, "", backupSuffix)
}
