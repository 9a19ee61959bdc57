package record

import (
	"context"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// PublishStep has a server put on record whatever it has that is newer. upgrade lets core components change.
func PublishStep(s *session.Session, upgrade bool) step.Step {
	with := func(dry bool) func(context.Context) error {
		return s.WithEtcd(func(ctx context.Context, c etcd.Client) error {
			if s.Kit.Node.Has(cluster.ControlPlane) {
				if err := publishRelease(ctx, s, c, dry, upgrade); err != nil {
					return err
				}
			}
			_, err := ShareMembers(ctx, s, dry, nil)
			return err
		})
	}
	return step.Step{
		Name:  "record the cluster's members and bundle",
		Phase: "cluster",
		Check: step.Unless(with(true)),
		Apply: func(ctx context.Context) error {
			return s.Run.Until(ctx, step.Wait{For: "the cluster to update its record", Probe: with(false)})
		},
	}
}

func publishRelease(ctx context.Context, s *session.Session, c etcd.Client, dry, upgrade bool) error {
	offer := Offer{
		Release:  ReleaseOf(s.Bundles, s.State.ControlPlane),
		Previous: s.Bundles.Release(s.State.Previous),
		Upgrade:  upgrade,
		Settings: s.Own.Site.Generation,
	}
	origin, err := OriginKey.Get(ctx, c)
	if err != nil {
		return err
	}
	if origin.Restored != "" {
		offer.Restored = origin.Cluster
	}
	api, err := s.Clients.API()
	if err != nil {
		return err
	}
	var release Release
	err = Amend(ctx, api, dry, func(r *Record) error {
		if err := r.Release.Admits(offer.Release); err != nil && !s.State.Installed && !offer.Outdates(*r) {
			return step.Fatal(err)
		}
		if r.Members.Generation == 0 { // Workers read the members as soon as there is a record.
			r.Members = known(s)
		}
		offer.Into(r)
		release = r.Release
		return nil
	})
	if err != nil {
		return err
	}
	return ReleaseKey.Set(ctx, c, dry, release)
}
