package node

import (
	"strings"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
	// caLife is how long a site's own CAs last.
	caLife = 10 * year

	apiCertificate = config.PKI + "apiserver.crt"
	renewalJob     = "kubeferry-renew.service"
)

func TestTheTimerRenewsCertificatesOnlyWhenTheyAreDue(t *testing.T) {
	scenario(t, single, func(r *rig) {
		m := r.machine("cp1")
		first := m.Text(apiCertificate)
		must(0, m.RunJob(r.t.Context(), renewalJob))
		r.want(m.Text(apiCertificate) == first, "a fresh certificate was renewed")
		time.Sleep(300 * day)
		must(0, m.RunJob(r.t.Context(), renewalJob))
		for _, c := range r.must("cp1", "certs list").result.([]Certificate) {
			r.want(time.Until(c.Expires) > 360*day, "%s expires on %s", c.Name, c.Expires)
		}
		r.wantHealthy()
	})
}

func TestRenewRevivesAClusterWhoseCertificatesHaveExpired(t *testing.T) {
	scenario(t, dedicated, func(r *rig) {
		time.Sleep(year + day)
		r.want(!r.write(), "the API works with expired certificates")
		r.mustAll("certs renew", r.machines()...)
		r.heal()
	})
}

func TestNothingIsRenewedDailyNearTheEndOfTheCA(t *testing.T) {
	scenario(t, single, func(r *rig) {
		m := r.machine("cp1")
		time.Sleep(caLife - 30*day)
		r.must("cp1", "certs renew")
		manifest := m.Text(apiManifest)
		time.Sleep(day)
		must(0, m.RunJob(r.t.Context(), renewalJob))
		r.want(m.Text(apiManifest) == manifest, "the API server was restarted")
	})
}

func TestAnExpiredCACanBeReplaced(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		time.Sleep(caLife + day)
		r.mustFail("cp1", "certs renew", "CA has expired", "`nodeinstall certs rotate-ca --site SITE --stage 3`")
		r.site = r.site.rotate()
		r.mustAll("certs rotate-ca --kit KITS", r.machines()...)
		r.heal()
		r.want(len(r.guard.writes) == 3, "writes were given up")
	})
}

func TestARotationKeepsTheClusterServingAndSkipsNoStage(t *testing.T) {
	const rotate = "certs rotate-ca --kit KITS"
	scenario(t, stacked, func(r *rig) {
		oldCA := r.machine("w1").Text(config.PKI + "ca.crt")
		r.guard.protect(false, func() {
			r.site = r.site.rotate()
			r.mustAll(rotate, r.named("cp1", "cp2", "w1")...)
			r.site = r.site.rotate()
			r.mustFail("cp1", rotate, "cp3 did not finish the previous stage")
			r.mustFail("cp3", rotate, "more than one stage")
			r.must("cp3", "certs rotate-ca --kit SITE/rotation/stage-1")
			r.mustAll(rotate, r.machines()...)
			r.site = r.site.rotate()
			r.mustAll(rotate, r.machines()...)
		})
		r.want(!strings.Contains(r.machine("w1").Text(config.PKI+"ca.crt"), oldCA), "the old CA is still trusted")
		r.wantHealthy()
	})
}

func TestKubeconfigIsGivenOnlyOnAControlPlane(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.wantText(string(r.must("cp2", "kubeconfig").result.([]byte)), "current-context: admin@test\n",
			"server: https://10.0.0.2:6443\n  name: test\n", "server: https://10.0.0.3:6443\n  name: test-cp3\n")
		r.mustFail("w1", "kubeconfig", "w1 is not a control plane")
	})
}
