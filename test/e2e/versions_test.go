//go:build e2e

package e2e

import (
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/test/lab"
	"github.com/kubeferry/kubeferry/test/rig"
)

// unbuilt are the catalog's versions of crictl for which the lab has found no source.
var unbuilt = []string{"v1.33.0", "v1.35.0"}

// catalogued returns the versions that the catalog brings with one of Kubernetes.
func catalogued(t *testing.T, kubernetes string) lab.Release {
	components, err := catalog.Release(kubernetes)
	if err != nil {
		t.Fatal(err)
	}
	r := lab.Release{Kubernetes: kubernetes}
	for _, c := range components {
		switch {
		case c.Name == "etcd":
			r.Etcd = c.Version
		case c.Name == "coredns":
			r.CoreDNS = c.Version
		case c.Name == "crictl" && !slices.Contains(unbuilt, c.Version):
			r.Crictl = c.Version
		}
	}
	return r
}

// TestEveryUpgrade takes one cluster through each minor of Kubernetes and of etcd, by deltas, under a writer.
func TestEveryUpgrade(t *testing.T) {
	if os.Getenv("VERSIONS") != "1" {
		t.Skip("make versions runs it")
	}
	var everyMinor []lab.Release
	for _, version := range []string{"v1.33.4", "v1.34.3", "v1.35.4", catalog.Default(), "v1.37.2"} {
		everyMinor = append(everyMinor, catalogued(t, version))
	}
	w := newWorld(t, everyMinor...)
	w.bundle("k8s", everyMinor[0], "")
	w.site(rig.ClusterFile(four...))
	w.boot(four)
	w.all(rig.Up)
	w.check("cp1", len(four))
	writes := w.startWriter(planes...)
	previous := "k8s.tar"
	for i, r := range everyMinor[1:] {
		name := "k8s-" + strconv.Itoa(i)
		w.bundle(name, r, "--since "+previous)
		previous = name + ".tar"
		w.all("sudo nodeinstall upgrade " + previous)
		w.all("kubelet --version | grep " + r.Kubernetes)
		w.all("/proc/$(pgrep -x etcd)/exe --version | grep "+r.Etcd[1:], planes...)
		w.says("cp1", "kubectl get --raw /version", r.Kubernetes)
		w.says("cp1", "kubectl -n kube-system logs deploy/coredns", "CoreDNS-"+r.CoreDNS[1:])
		w.says("cp1", "crictl ps", "kube-apiserver")
		w.check("cp1", len(four))
		w.healthy()
		t.Logf("the cluster runs %+v", r)
	}
	writes.finish()
	writes.verify("cp1")
}
