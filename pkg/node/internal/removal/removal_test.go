package removal

import (
	"context"
	"testing"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

func memberAt(id uint64, name, address string) etcd.Member {
	return etcd.Member{ID: id, Name: name, PeerURLs: []string{etcd.PeerURL(address)}}
}

func TestAMemberIsFoundByItsNameAndNotByAnOldAddress(t *testing.T) {
	current := etcd.Cluster{Members: []etcd.Member{
		memberAt(1, "cp4", "10.0.0.1"), memberAt(2, "cp2", "10.0.0.2"), memberAt(3, "", "10.0.0.3"),
	}}
	for name, c := range map[string]struct {
		removal removal
		want    uint64
	}{
		"a member":                       {removal{name: "cp2", address: "10.0.0.2"}, 2},
		"one that has left the file":     {removal{name: "cp2"}, 2},
		"one that never started":         {removal{name: "cp3", address: "10.0.0.3"}, 3},
		"one whose address is another's": {removal{name: "cp1", address: "10.0.0.1"}, 0},
		"one that is unknown":            {removal{name: "cp9"}, 0},
	} {
		m, found := c.removal.member(current)
		if m.ID != c.want || found != (c.want != 0) {
			t.Errorf("%s: got %+v and %t", name, m, found)
		}
	}
}

type stubEtcd struct {
	etcd.Client
	down string
}

func (e stubEtcd) Serves(_ context.Context, address string) error {
	if address == e.down {
		return etcd.ErrNoQuorum
	}
	return nil
}

func TestARemovalMustLeaveAQuorum(t *testing.T) {
	s := session.Blank(host.Host{}, session.Options{})
	s.Kit = &session.Kit{Kit: &kit.Kit{Cluster: &cluster.Cluster{}}}
	all := []etcd.Member{memberAt(1, "a", "a"), memberAt(2, "b", "b"), memberAt(3, "c", "c"), memberAt(4, "d", "d")}
	for name, c := range map[string]struct {
		size       int
		down, want string
	}{
		"the only member":             {1, "", "it is the only member"},
		"one of two":                  {2, "", ""},
		"the dead one of three":       {3, "a", ""},
		"a live one, with one dead":   {3, "b", "1 of the 2 other members are healthy"},
		"one of four, with one other": {4, "b", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := removal{s: s, name: "a"}
			err := r.checkQuorum(t.Context(), stubEtcd{down: c.down}, etcd.Cluster{Members: all[:c.size]}, all[0])
			expect.Error(t, err, c.want)
		})
	}
}
