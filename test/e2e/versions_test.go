//go:build e2e

package e2e

import (
	"os"
	"strconv"
	"testing"

	"github.com/kubeferry/kubeferry/test/lab"
	"github.com/kubeferry/kubeferry/test/rig"
)

// everyMinor has each supported minor of Kubernetes and of etcd.
var everyMinor = []lab.Release{
	{Kubernetes: "v1.33.4", Etcd: "v3.5.33"},
	{Kubernetes: "v1.34.3", Etcd: "v3.6.14"},
	{Kubernetes: "v1.35.4", Etcd: "v3.6.14"},
	{Kubernetes: "v1.36.3", Etcd: "v3.6.14"},
	{Kubernetes: "v1.37.2", Etcd: "v3.7.1"},
}

// TestEveryUpgrade takes one cluster through them all, by deltas, under a writer.
func TestEveryUpgrade(t *testing.T) {
	if os.Getenv("VERSIONS") != "1" {
		t.Skip("make versions runs it")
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
		w.check("cp1", len(four))
		w.healthy()
		t.Logf("the cluster runs Kubernetes %s and etcd %s", r.Kubernetes, r.Etcd)
	}
	writes.finish()
	writes.verify("cp1")
}
