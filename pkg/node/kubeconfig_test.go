package node

import (
	"slices"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

func TestANamedIdentityIsShortLived(t *testing.T) {
	scenario(t, single, func(r *rig) {
		issued := r.must("cp1", "kubeconfig --user dev1 --group developers").result.([]byte)
		cert := must(pki.ParseCerts(must(kube.EmbeddedPair(issued)).Cert))[0]
		r.want(cert.Subject.CommonName == "dev1" && slices.Equal(cert.Subject.Organization, []string{"developers"}),
			"it is for %s", cert.Subject)
		r.want(time.Until(cert.NotAfter).Round(time.Minute) == DefaultValidity, "it expires on %s", cert.NotAfter)
		r.mustFail("cp1", "kubeconfig --user dev1 --validity 9000h", "certificates.validity")
	})
}

func TestRootsKubeconfigGivesWayToTheSites(t *testing.T) {
	const kubeconfig, wrapper = "/root/.kube/config", "/usr/local/sbin/etcdctl"
	scenario(t, stacked, func(r *rig) {
		cp1, cp2 := r.machine("cp1"), r.machine("cp2")
		r.want(cp1.Text(kubeconfig) == cp1.Text(config.AdminConf), "root has no kubeconfig")
		r.wantText(cp1.Text(wrapper), "--cacert=/etc/kubernetes/pki/etcd/ca.crt")
		cp2.Edit(func(disk *memfs.Tree) {
			disk.Delete(kubeconfig)
			disk.Put(kubeconfig, "the site's own")
		})
		r.must("cp2", "status")
		r.must("cp2", "repair")
		r.mustAll("reset", cp1, cp2)
		r.want(len(cp1.Files("/root"))+len(cp1.Files("/usr/local/sbin")) == 0, "the reset left root's files")
		r.wantText(cp2.Text(kubeconfig), "the site's own")
	})
}
