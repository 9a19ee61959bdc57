package remote

import (
	"context"
	"errors"
	"fmt"

	"github.com/kubeferry/kubeferry/internal/node/link"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/exchange"
	"github.com/kubeferry/kubeferry/pkg/node/internal/plan"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const bringIt = "give `nodeinstall up` the bundle"

// BorrowSource makes the cluster's bundle the session's source, and returns the cluster's applications.
func BorrowSource(ctx context.Context, s *session.Session) ([]exchange.Application, error) {
	if len(s.Node().Others(cluster.ControlPlane)) == 0 {
		return nil, step.Advise(errors.New("the cluster has no other control plane to fetch the bundle from"), bringIt)
	}
	s.Bundles.Joining = true
	var catalog exchange.Catalog
	err := s.Run.Until(ctx, step.Wait{For: "a control plane to offer the bundle", Probe: func(ctx context.Context) error {
		var err error
		if catalog, err = s.Peers.Catalog(ctx); err == nil && catalog.Target != "" {
			return step.Advise(errors.New("the cluster is in the middle of an upgrade"), "finish the upgrade first")
		}
		if err == nil {
			s.Bundles.Source, err = s.Bundles.Borrow(ctx, catalog.Kubernetes, s.Kit.Cluster.Trust.Keys)
		}
		return judgeOffer(ctx, s, err)
	}})
	return catalog.Applications, err
}

func judgeOffer(ctx context.Context, s *session.Session, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, exchange.ErrRemoved):
		return comeBack(ctx, s)
	case errors.Is(err, bundles.ErrUnavailable) || ctx.Err() != nil:
		return step.Advise(err, "start a control plane and let TCP %s through to it, or %s", link.Port, bringIt)
	}
	return step.Fatal(err)
}

// comeBack ends the removal of a worker's name, as its install would a little later. The cluster serves it only then.
func comeBack(ctx context.Context, s *session.Session) error {
	if s.Node().IsServer() || s.Run.DryRun {
		return step.Fatal(step.Advise(fmt.Errorf("%w, so the cluster serves it no bundle", exchange.ErrRemoved), bringIt))
	}
	causes := []error{exchange.ErrRemoved}
	for _, plane := range s.Node().Others(cluster.ControlPlane) { // Its own balancer does not run yet.
		err := readmitAt(ctx, s, plane)
		if err == nil {
			return exchange.ErrRemoved
		}
		causes = append(causes, err)
	}
	return errors.Join(causes...)
}

func readmitAt(ctx context.Context, s *session.Session, plane cluster.Node) error {
	api, err := s.Clients.APIAt(config.DirectAPI(plane))
	if err != nil {
		return err
	}
	r, err := record.Read(ctx, api)
	if err != nil {
		return err
	}
	s.State.Readmitted = r.Members.RemovedAt(s.Kit.Node.Name)
	return plan.Readmit(ctx, api, s.Node(), s.State.Readmitted)
}

// AdoptApplications adds the cluster's applications to a node that joins. One that it cannot take is left out.
func AdoptApplications(ctx context.Context, s *session.Session, all []exchange.Application) {
	for _, a := range all {
		before := s.State
		if err := adopt(ctx, s, a); err != nil {
			s.State = before
			s.Bundles.OnUse = before.OnUse
			s.Out.Linef("warning: this node goes without bundle %s: %v", a.Name, err)
		}
	}
}

func adopt(ctx context.Context, s *session.Session, a exchange.Application) error {
	b, err := s.Bundles.Borrow(ctx, a.Root, s.Kit.Cluster.Trust.Keys)
	if err != nil {
		return err
	}
	s.UseApplication(b.Contents.Name, a.Root, a.OnUse)
	if err := s.Bundles.CheckSupplyOf(ctx, b); err != nil {
		return err
	}
	return s.Bundles.CheckApps(&s.State)
}
