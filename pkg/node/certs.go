package node

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/certs"
	"github.com/kubeferry/kubeferry/pkg/node/internal/plan"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// Certificate is one of the node's certificates. Expires is zero if it is missing or unreadable.
type Certificate struct {
	Name    string    `json:"name"`
	Path    string    `json:"path"`
	Expires time.Time `json:"expires"`
	CA      bool      `json:"ca"`
}

// Certificates lists the certificates on this node.
func Certificates() ([]Certificate, error) { return certificates(context.Background(), host.Local()) }

func certificates(ctx context.Context, h host.Host) ([]Certificate, error) {
	return withSession(ctx, h, Options{}, func(s *session.Session) ([]Certificate, error) {
		if err := s.Require(); err != nil {
			return nil, err
		}
		return certificatesOf(s), nil
	})
}

func certificatesOf(s *session.Session) (list []Certificate) {
	n := s.Node()
	for _, leaf := range kit.Leaves(n.Cluster, n.Node.Node) {
		installed := certs.First(certs.Installed(s.Host.Files, n, leaf.Name).Cert)
		if leaf.Name == kit.KubeletServer && (!n.RenewsServingCertificate() || installed.NotAfter.IsZero()) {
			continue // A node from release 0.1 has none yet.
		}
		list = append(list, Certificate{leaf.Name, n.LeafPath(leaf.Name), installed.NotAfter, false})
	}
	for _, file := range kit.Shared(n.Node.Node) {
		if name, isCA := strings.CutSuffix(file, ".crt"); isCA {
			data, _ := s.Host.Files.ReadFile(config.PKI + file)
			list = append(list, Certificate{name, config.PKI + file, certs.First(data).NotAfter, true})
		}
	}
	return list
}

// Renew replaces this node's certificates, and restarts what must restart. It
// needs nothing to be running, and does not wait for a quorum that is not there.
// With onlyDue, it does nothing while a third of their life is left.
func Renew(ctx context.Context, onlyDue bool, opts Options) (*Result, error) {
	return renew(ctx, host.Local(), onlyDue, opts)
}

func renew(ctx context.Context, h host.Host, onlyDue bool, opts Options) (*Result, error) {
	return operateWhenFree(ctx, h, opts, onlyDue, func(s *session.Session) error {
		if err := openNode(ctx, s, opts); err != nil {
			return err
		}
		due := !onlyDue || s.State.Installed && certs.Due(h.Files, s.Node())
		// The timer finishes a renewal that was cut short, and leaves any other unfinished work to the operator.
		settled := s.State.Installed && s.State.Target == "" && s.State.Trying == 0
		if !due && (!settled || !s.Ledger.Stale(plan.Renewal)) {
			return nil
		}
		err := plan.Reconcile(ctx, s, plan.Options{Renew: due, Impatient: true})
		if errors.Is(err, plan.ErrClusterAbsent) {
			s.Out.Linef("note: the certificates are renewed, and %v; run `nodeinstall certs renew` on the other nodes", err)
			return nil
		}
		return err
	})
}

// RotateCA gives this node a kit that carries the next stage of a CA rotation, or CAs that replace expired ones.
func RotateCA(ctx context.Context, opts Options) (*Result, error) {
	return rotateCA(ctx, host.Local(), opts)
}

func rotateCA(ctx context.Context, h host.Host, opts Options) (*Result, error) {
	return operate(ctx, h, opts, func(s *session.Session) error {
		if err := openNode(ctx, s, opts); err != nil {
			return err
		}
		err := plan.Reconcile(ctx, s, plan.Options{Impatient: s.Kit.Site.Rotation == kit.ReplacedExpired})
		if errors.Is(err, plan.ErrClusterAbsent) {
			s.Out.Linef("note: the CAs are replaced, and %v; run the same command on the other nodes, then here again", err)
			return nil
		}
		return err
	})
}

// RotateKeys gives this control plane a kit that carries the next stage of a key rotation.
func RotateKeys(ctx context.Context, opts Options) (*Result, error) {
	return rotateKeys(ctx, host.Local(), opts)
}

func rotateKeys(ctx context.Context, h host.Host, opts Options) (*Result, error) {
	return operate(ctx, h, opts, func(s *session.Session) error {
		if err := openNode(ctx, s, opts); err != nil {
			return err
		}
		return plan.Reconcile(ctx, s, plan.Options{})
	})
}
