package agent

import (
	"context"
	"net/netip"
	"time"

	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/keys"
	"github.com/kubeferry/kubeferry/pkg/node/internal/membership"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// readMembers also learns of a key rotation, for which a worker needs no new kit.
func (a *agent) readMembers(ctx context.Context) (membership.Members, error) {
	s := a.s
	if s.Node().IsServer() {
		a.rotated = s.Kit.Node.Has(cluster.ControlPlane) && s.Own.Site.KeyEpoch > 0
		if s.Kit.Node.Has(cluster.Worker) && !s.Kit.Node.Has(cluster.ControlPlane) {
			r, _ := record.Fetch(ctx, s) // The members must be followed while the API is away.
			a.rotated = r.Tokens != ""
		}
		return record.ReadMembers(ctx, s)
	}
	members, r, err := record.ReadAsWorker(ctx, s)
	a.rotated = r.Tokens != ""
	return members, err
}

// tendKeys does the node's part of a key rotation, and reports whether some of that is left.
func (a *agent) tendKeys(ctx context.Context) (unfinished bool, err error) {
	s := a.s
	if !a.rotated || !s.State.Installed || s.State.Removed(s.Kit.Node.Name) {
		return false, nil
	}
	limited, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	if s.Kit.Node.Has(cluster.ControlPlane) {
		if err := keys.Announce(limited, s); err != nil {
			return false, err
		}
	}
	state, err := keys.OwnTokens(limited, s)
	if err != nil || state != keys.RestartDue {
		return state != keys.Current, err
	}
	if !s.Node().IsServer() {
		parallel.Sleep(ctx, stagger(s.Kit.Node.Address))
	}
	return true, a.whenFree(ctx, renewTokens)
}

// stagger keeps neighbouring workers from restarting their kubelets
// together, as pods count as not ready until a new kubelet has probed them.
func stagger(address string) time.Duration {
	const slots, slot = 10, 2 * time.Second
	parsed, _ := netip.ParseAddr(address) // The cluster file has checked it.
	return time.Duration(parsed.As16()[15]%slots) * slot
}

func renewTokens(ctx context.Context, s *session.Session) error {
	if s.Lost != (session.Lost{}) || s.State.IsUnproven() { // That is for the operator's command to finish.
		return nil
	}
	return keys.RenewTokens(ctx, s)
}
