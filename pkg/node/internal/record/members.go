package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/membership"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// ErrRemoved is what every operation says on a node that the cluster has taken out.
var ErrRemoved = step.Advise(errors.New("this node was removed from the cluster"),
	"run `nodeinstall reset` here; after that, `nodeinstall up BUNDLE --kit KITS` can add it again")

// known is what this node itself knows of the members. A kit that is only being tried does not count.
func known(s *session.Session) membership.Members {
	return membership.Merge(s.State.Members, membership.Of(s.Own.Kit))
}

// ReadMembers returns the members, by this node's knowledge and the cluster's together.
func ReadMembers(ctx context.Context, s *session.Session) (membership.Members, error) {
	n := s.Node()
	if !n.IsServer() {
		members, _, err := ReadAsWorker(ctx, s)
		return members, err
	}
	c, err := s.Clients.Etcd()
	if err != nil {
		return membership.Members{}, err
	}
	stored, err := MembersKey.Get(ctx, c)
	if err == nil && stored.Generation == 0 && n.Has(cluster.ControlPlane) {
		// Release 0.1 kept the members in the ConfigMap alone.
		r, _ := Fetch(ctx, s)
		stored = r.Members.InferRemovals(membership.Of(s.Own.Kit))
	}
	return membership.Merge(stored, known(s)), err
}

// ReadAsWorker is ReadMembers for a worker, with the record that they come from.
func ReadAsWorker(ctx context.Context, s *session.Session) (membership.Members, Record, error) {
	r, err := Fetch(ctx, s)
	return known(s).Follow(r.Members), r, err
}

// Fetch reads the record through the cluster's endpoint.
func Fetch(ctx context.Context, s *session.Session) (Record, error) {
	api, err := s.Clients.API()
	if err != nil {
		return Record{}, err
	}
	return Read(ctx, api)
}

// Refresh brings an installed node's members up to date, if the cluster
// answers, and refuses to go on if the node is no longer among them.
func Refresh(ctx context.Context, s *session.Session) error {
	if !s.State.Installed || s.Own == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if members, err := ReadMembers(ctx, s); err == nil && !members.Equal(known(s)) {
		s.UseMembers(members)
	}
	if s.State.Removed(s.Own.Node.Name) {
		return ErrRemoved
	}
	return nil
}

// Behind reports whether the node's files have yet to follow some members.
func Behind(s *session.Session, members membership.Members) bool {
	return s.State.Following || !members.Equal(known(s))
}

// Admit lets a server into a running cluster, or says why not. It comes before
// the server joins etcd or starts an API server, and fails unless etcd answers.
func Admit(ctx context.Context, s *session.Session, c etcd.Client) error {
	self := s.Kit.Node
	stored, err := MembersKey.Get(ctx, c)
	if err != nil {
		return err
	}
	members := membership.Merge(stored, known(s))
	removed := members.RemovedAt(self.Name) > 0
	switch {
	case removed && s.State.Installed:
		return step.Fatal(ErrRemoved)
	case !membership.Merge(members, membership.Of(s.Kit.Kit)).Readmit(self.Name).Lists(self.Name):
		return step.Fatal(step.Advise(
			fmt.Errorf("%s is not in the cluster's newer cluster file, of generation %d", self.Name, members.Generation),
			"add it there, rerun `nodeinstall site create` and use the new kit, or run `nodeinstall reset` here"))
	case s.State.Installed:
		return nil
	}
	if err := admitRelease(ctx, s, c); err != nil {
		return err
	}
	if removed {
		members, err = MembersKey.Update(ctx, c, s.Run.DryRun, func(stored membership.Members) membership.Members {
			return membership.Merge(stored, known(s)).Readmit(self.Name)
		})
	}
	if err == nil {
		s.State.Members = members // The caller goes on with its client. The plan follows this at its end.
		s.State.Following = s.State.Following || !members.Equal(membership.Of(s.Own.Kit))
	}
	return err
}

func admitRelease(ctx context.Context, s *session.Session, c etcd.Client) error {
	release, err := ReleaseKey.Get(ctx, c)
	if err != nil {
		return err
	}
	origin, err := OriginKey.Get(ctx, c)
	if err != nil {
		return err
	}
	if release.Core == "" && origin.Restored == "" {
		release = releaseFromAPI(ctx, s)
	}
	if err := release.Admits(ReleaseOf(s.Bundles, s.State.Node)); err != nil {
		return step.Fatal(err)
	}
	return nil
}

// releaseFromAPI serves a cluster from release 0.1, which has its release in the ConfigMap alone.
func releaseFromAPI(ctx context.Context, s *session.Session) Release {
	if !s.Kit.Node.Has(cluster.ControlPlane) {
		return Release{}
	}
	for _, n := range s.Node().Others(cluster.ControlPlane) {
		if api, err := s.Clients.APIAt(config.DirectAPI(n)); err == nil {
			if r, err := Read(ctx, api); err == nil {
				return r.Release
			}
		}
	}
	return Release{}
}

// ShareMembers changes the members in etcd, adding this server's knowledge. A
// control plane copies them to the ConfigMap. change may be nil.
func ShareMembers(
	ctx context.Context, s *session.Session, dry bool, change func(membership.Members) membership.Members,
) (membership.Members, error) {
	mine, err := ReadMembers(ctx, s)
	if err != nil {
		return mine, err
	}
	err = s.WithEtcd(func(ctx context.Context, c etcd.Client) (err error) {
		mine, err = MembersKey.Update(ctx, c, dry, func(stored membership.Members) membership.Members {
			if change != nil {
				return change(membership.Merge(stored, mine))
			}
			return membership.Merge(stored, mine)
		})
		return err
	})(ctx)
	if err != nil || !s.Kit.Node.Has(cluster.ControlPlane) {
		return mine, err
	}
	return mine, s.WithAPI(func(ctx context.Context, api kube.API) error {
		return Amend(ctx, api, dry, func(r *Record) error {
			if r.Release.Digest == "" {
				return ErrNone
			}
			r.Settings = cmp.Or(r.Settings, r.Members.Generation)
			r.Members = membership.Merge(mine, r.Members)
			return nil
		})
	})(ctx)
}
