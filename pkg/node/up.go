package node

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/preflight"
	"github.com/kubeferry/kubeferry/pkg/node/internal/apps"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/etcdops"
	"github.com/kubeferry/kubeferry/pkg/node/internal/hostprep"
	"github.com/kubeferry/kubeferry/pkg/node/internal/kits"
	"github.com/kubeferry/kubeferry/pkg/node/internal/plan"
	"github.com/kubeferry/kubeferry/pkg/node/internal/remote"
	"github.com/kubeferry/kubeferry/pkg/node/internal/service"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// Up makes this host the node that its kit describes, from the bundle at source.
// A host that has no kit and is given none becomes a cluster by itself. With no
// source, a node keeps its bundle, and a new one fetches the cluster's bundles from its nodes.
func Up(ctx context.Context, source string, opts Options) (*Result, error) {
	return up(ctx, host.Local(), source, opts)
}

func up(ctx context.Context, h host.Host, source string, opts Options) (*Result, error) {
	return operate(ctx, h, opts, func(s *session.Session) error {
		if err := prepare(ctx, s, source, opts); err != nil {
			return err
		}
		if err := hostprep.RequirePreflight(ctx, s); err != nil {
			return err
		}
		if source == "" && !s.State.Installed && !s.Run.DryRun {
			stop := service.WhileJoining(s)
			defer stop()
		}
		return plan.Reconcile(ctx, s, plan.Options{Addons: apps.Require, Etcd: etcdops.Options{NewCluster: opts.NewCluster}})
	})
}

// prepare settles the kit and the bundle, and changes nothing.
func prepare(ctx context.Context, s *session.Session, source string, opts Options) error {
	if err := takeKit(ctx, s, opts); err != nil {
		return err
	}
	s.Waive(opts.Waive)
	if source == "" {
		return prepareFromCluster(ctx, s)
	}
	if err := openSource(ctx, s, source, opts); err != nil {
		return err
	}
	if s.Kit == nil {
		if err := kits.MakeOwn(ctx, s, opts.Address); err != nil {
			return err
		}
	}
	return adoptSource(ctx, s)
}

func prepareFromCluster(ctx context.Context, s *session.Session) error {
	switch {
	case s.Kit == nil:
		return cmp.Or(s.RequireRecords(), errors.New("name a bundle, or give --kit to fetch the cluster's"))
	case s.State.Installed && s.State.Node != "":
		return cmp.Or(bundles.RefuseUpgrading(&s.State), s.LoadBundles(ctx))
	}
	applications, err := remote.BorrowSource(ctx, s)
	if err != nil {
		return err
	}
	if err := adoptSource(ctx, s); err != nil {
		return err
	}
	remote.AdoptApplications(ctx, s, applications)
	return nil
}

func adoptSource(ctx context.Context, s *session.Session) error {
	// Preflight reports a wrong platform, beside whatever else is wrong.
	if contents := s.Bundles.Source.Contents; slices.Contains(contents.Platforms, bundles.Platform) {
		if err := contents.Complete(bundles.Platform, s.Kit.Node.Roles...); err != nil {
			return err
		}
	}
	if err := s.LoadBundles(ctx); err != nil {
		return err
	}
	if err := s.Bundles.CheckSupply(ctx); err != nil {
		return err
	}
	return s.Bundles.Adopt(ctx, &s.State)
}

// Repair fixes every difference from the node's bundle and kit, and gives an etcd member whose data
// is unusable the cluster's. It needs a source only for what no node has a good copy of, and a kit if its own is lost.
func Repair(ctx context.Context, source string, opts Options) (*Result, error) {
	return repair(ctx, host.Local(), source, opts)
}

func repair(ctx context.Context, h host.Host, source string, opts Options) (*Result, error) {
	return operate(ctx, h, opts, func(s *session.Session) error {
		if source != "" {
			if err := openSource(ctx, s, source, opts); err != nil {
				return err
			}
		}
		if err := openNode(ctx, s, opts); err != nil {
			return err
		}
		return plan.Reconcile(ctx, s, plan.Options{Thorough: true, Etcd: etcdops.Options{Rejoin: true}})
	})
}

// Finding is one result of Preflight.
type Finding = preflight.Finding

// Preflight says whether this host can become the node that its kit describes. It changes nothing. source may be empty.
func Preflight(ctx context.Context, source string, opts Options) ([]Finding, error) {
	return runPreflight(ctx, host.Local(), source, opts)
}

func runPreflight(ctx context.Context, h host.Host, source string, opts Options) ([]Finding, error) {
	defer h.Close()
	opts.DryRun = true
	s, err := session.Open(ctx, h, opts.session())
	if errors.Is(err, session.ErrNotRoot) { // It cannot read what is installed, but still says all that it can.
		s, err = session.Blank(h, opts.session()), nil
		s.Bundles.OS = h.OS()
	}
	if err != nil {
		return nil, err
	}
	defer s.Close()
	switch {
	case source != "":
		err = prepare(ctx, s, source, opts)
	case opts.Kit == "" && s.Kit == nil:
		err = kits.MakeOwn(ctx, s, opts.Address)
	default:
		if err = takeKit(ctx, s, opts); err == nil {
			err = s.LoadBundles(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	s.Waive(opts.Waive)
	return hostprep.Preflight(ctx, s), nil
}
