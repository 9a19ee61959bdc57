package plan

import (
	"context"

	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/keys"
)

// checkKeys refuses a stage of key rotation that is not safe yet.
func (p *plan) checkKeys(ctx context.Context) error {
	if !p.node.Has(cluster.ControlPlane) {
		return nil
	}
	occasion := keys.Serving
	if p.credentials.CutOver {
		occasion = keys.Stopped
	} else if p.opts.Etcd.Restore != nil {
		occasion = keys.Restoring
	}
	abrupt, err := keys.CheckChange(ctx, p.s, occasion)
	if abrupt {
		p.credentials.Expired = true // As with certificates that nobody accepts, the control plane stops first.
		p.s.Own = p.s.Kit
	}
	return err
}

func (p *plan) admitKeysSteps() []step.Step {
	if !p.node.Has(cluster.ControlPlane) {
		return nil
	}
	return keys.AdmitSteps(p.s, p.opts.Etcd.Restore != nil)
}

// finishKeysSteps come late, as an admission webhook must be running to let a secret be stored.
func (p *plan) finishKeysSteps() []step.Step {
	if !p.node.Has(cluster.ControlPlane) {
		return nil
	}
	if p.s.Run.DryRun { // It has reported on the record already.
		return keys.RewriteSteps(p.s)
	}
	return append(p.admitKeysSteps(), keys.RewriteSteps(p.s)...)
}
