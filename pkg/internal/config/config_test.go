package config

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

var update = flag.Bool("update", false, "rewrite the golden file")

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func release() *archive.Contents {
	c := &archive.Contents{Kubernetes: "v1.34.3"}
	for _, name := range append(StaticPods(), "kube-proxy", "flannel", "flannel-cni-plugin", "coredns") {
		c.Images = append(c.Images, archive.Image{Component: name, Repository: "example.com/" + name, Tag: "v1"})
	}
	return c
}

func TestNodeFiles(t *testing.T) {
	c := must(cluster.Load("testdata/cluster.yaml"))
	n := Node{c, c.Nodes[0]}
	var got []byte
	for _, f := range slices.Concat(KernelFiles(), n.Units(), must(n.Settings("example.com/pause:1", true)), n.BalancerFiles([]byte("CA")), n.Opening().Firewalld("firewalld")) {
		got = fmt.Appendf(got, "-- %s restarts %v --\n%s%s\n", f.Path, f.Restart, f.Data, f.Link)
	}
	got = fmt.Appendf(got, "-- kubeadm --\n%s", must(n.Kubeadm(release()))["config.yaml"])
	if *update {
		must(0, os.WriteFile("testdata/node.golden", got, 0o644))
	}
	if diff := cmp.Diff(string(must(os.ReadFile("testdata/node.golden"))), string(got)); diff != "" {
		t.Errorf("if this is meant, run `make generate`:\n%s", diff)
	}
}

func TestObjectsChangeOnlyWithTheirInputs(t *testing.T) {
	c := must(cluster.Load("testdata/cluster.yaml"))
	versions := func(signer string) map[string]string {
		all := map[string]string{}
		for _, o := range must(Objects(c, release(), []byte(signer))) {
			all[o.String()] = fmt.Sprint(o.GetAnnotations())
		}
		return all
	}
	before := versions("old")
	changed := func(after map[string]string, want ...string) {
		t.Helper()
		for name := range before {
			if (before[name] != after[name]) != slices.Contains(want, name) {
				t.Errorf("%s: changed=%t", name, before[name] != after[name])
			}
		}
	}
	changed(versions("new"), "DaemonSet kube-proxy", "DaemonSet kube-flannel-ds", "Deployment coredns")
	c.DNS.Upstreams = nil
	changed(versions("old"), "ConfigMap coredns", "Deployment coredns")
	c.Network.Plugin = "none"
	if _, has := versions("old")["DaemonSet kube-flannel-ds"]; has {
		t.Error("flannel is applied with plugin none")
	}
}
