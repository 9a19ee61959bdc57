package node

import (
	"context"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/apps"
	"github.com/kubeferry/kubeferry/pkg/node/internal/etcdops"
	"github.com/kubeferry/kubeferry/pkg/node/internal/plan"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// EtcdReport is etcd's condition. It is healthy if it has no Problems.
type EtcdReport = etcdops.Report

// EtcdMember is one member's condition.
type EtcdMember = etcdops.MemberStatus

// EtcdStatus asks every etcd member for its sizes and alarms, and compares their data. It changes nothing.
func EtcdStatus(ctx context.Context) (*EtcdReport, error) { return etcdStatus(ctx, host.Local()) }

func etcdStatus(ctx context.Context, h host.Host) (*EtcdReport, error) {
	return withSession(ctx, h, Options{DryRun: true}, func(s *session.Session) (*EtcdReport, error) {
		if err := openNode(ctx, s, Options{}, cluster.Etcd, cluster.ControlPlane); err != nil {
			return nil, err
		}
		return etcdops.Inspect(ctx, s), nil
	})
}

// EtcdDefrag drops etcd's old revisions, defragments the members in turn, and clears the alarm of a full etcd.
func EtcdDefrag(ctx context.Context, opts Options) (*Result, error) {
	return etcdDefrag(ctx, host.Local(), opts)
}

// etcdDefrag takes no lock on the host, as another command there may be waiting for it.
func etcdDefrag(ctx context.Context, h host.Host, opts Options) (*Result, error) {
	return withSession(ctx, h, opts, func(s *session.Session) (*Result, error) {
		if err := openNode(ctx, s, Options{}, cluster.Etcd, cluster.ControlPlane); err != nil {
			return nil, err
		}
		err := etcdops.Defragment(ctx, s)
		return resultOf(s), err
	})
}

// EtcdRecover rebuilds a quorum from this surviving member's data. The other members then rejoin by Repair.
func EtcdRecover(ctx context.Context, opts Options) (*Result, error) {
	return etcdRecover(ctx, host.Local(), opts)
}

func etcdRecover(ctx context.Context, h host.Host, opts Options) (*Result, error) {
	return operate(ctx, h, opts, func(s *session.Session) error {
		if err := openNode(ctx, s, Options{}, cluster.Etcd); err != nil {
			return err
		}
		if err := s.Run.Run(ctx, etcdops.RecoverStep(s, s.Node(), opts.Without)); err != nil {
			return err
		}
		switch hasQuorum := len(s.Run.Changes) == 0; {
		case hasQuorum:
			s.Out.Linef("note: etcd has a quorum, so there is nothing to recover")
		case opts.DryRun:
			return etcdops.CheckRecovery(ctx, s, s.Node(), opts.Without)
		}
		if opts.DryRun {
			return nil
		}
		// The cluster's DNS may have run on the nodes that are gone.
		if err := plan.Reconcile(ctx, s, plan.Options{Addons: apps.Skip, SkipDNS: true}); err != nil {
			return err
		}
		for _, problem := range etcdops.Inspect(ctx, s).Problems {
			s.Out.Linef("note: %s\n  %s", problem.What, problem.Next)
		}
		return nil
	})
}
