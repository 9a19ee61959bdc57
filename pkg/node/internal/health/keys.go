package health

import (
	"fmt"

	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/certs"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const renewFromKit = "if that lasts, rerun `nodeinstall site create`, and run `nodeinstall certs renew --kit KITS` here"

func expiredServingCertificate(s *session.Session) []step.Change {
	if !certs.ServingExpired(s.Host.Files, s.Node()) {
		return nil
	}
	return []step.Change{{What: "the kubelet's serving certificate has expired", Next: renewFromKit}}
}

func keyNotes(s *session.Session) (notes []string) {
	if stage := s.Own.Site.KeyStage(); stage != kit.Settled && s.Own.Node.Has(cluster.ControlPlane) {
		notes = append(notes, fmt.Sprintf("this node has finished key rotation stage %d of 3, and still accepts "+
			"tokens from the old key; next, give every control plane its kit of stage %d, "+
			"from `nodeinstall certs rotate-keys --site DIR --stage %[2]d`", stage, stage+1))
	}
	if certs.AwaitsApproval(s.Host.Files, s.Node()) {
		notes = append(notes, "the kubelet has asked for a serving certificate, and no control plane has approved it; "+
			renewFromKit)
	}
	return notes
}
