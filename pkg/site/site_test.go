package site

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func parse(more string) *cluster.Cluster {
	return must(cluster.Parse("test", []byte(`apiVersion: kubeferry/v1
kind: Cluster
name: dc1
api: {names: [k8s.example.com], endpoint: "lb.example.com:443"}
network: {domain: dc1.test, services: 10.100.0.0/16}
nodes:
  - {name: e1, address: 10.0.0.1, roles: [etcd]}
  - {name: cp1, address: 10.0.0.2, roles: [control-plane]}
  - {name: cp2, address: 10.0.0.3, roles: [control-plane]}
  - {name: w1, address: 10.0.0.4, roles: [worker]}
`+more)))
}

func kitOf(dir, name string) *kit.Kit { return must(kit.Load(dir+"/kits/"+name+".kit", seal.Keys{})) }

func TestAKitHoldsOnlyWhatItsRolesNeed(t *testing.T) {
	dir := t.TempDir()
	result := must(Create(t.Context(), parse("  - {name: w2, address: 10.0.0.5, roles: [worker]}\n"), Options{Dir: dir}))
	for _, path := range append(result.Kits, result.Kubeconfig, dir+"/"+secretsFile) {
		if mode := must(os.Stat(path)).Mode(); mode != 0o600 {
			t.Errorf("%s has mode %s", path, mode)
		}
	}
	for name, want := range map[string]string{
		"w1": "ca.crt kubelet-server.crt kubelet-server.key kubelet.crt kubelet.key",
		"e1": "etcd/ca.crt etcd/ca.key etcd/peer.crt etcd/peer.key etcd/server.crt etcd/server.key",
	} {
		k := kitOf(dir, name)
		if got := strings.Join(slices.Sorted(maps.Keys(k.Files)), " "); got != want || len(k.Cluster.With(cluster.Worker)) > 1 {
			t.Errorf("%s has %s, and knows %v", name, got, k.Cluster.Nodes)
		}
	}
	k := kitOf(dir, "cp1")
	api := must(pki.ParseCerts(k.Pair("apiserver").Cert))[0]
	for _, name := range []string{"cp1", "cp2", "10.0.0.3", "k8s.example.com", "lb.example.com", "kubernetes.default.svc.dc1.test", "kubernetes.default", "10.100.0.1", "127.0.0.1"} {
		if _, err := api.Verify(x509.VerifyOptions{Roots: pki.Pool(k.Files["ca.crt"]), DNSName: name}); err != nil {
			t.Error(err)
		}
	}
}

func TestARerunKeepsTheCAs(t *testing.T) {
	opts := Options{Dir: t.TempDir()}
	must(Create(t.Context(), parse(""), opts))
	first := kitOf(opts.Dir, "cp1")
	if again := must(Create(t.Context(), parse(""), opts)); again.Generation != 1 || again.Created {
		t.Errorf("an unchanged file gave %+v", again)
	}
	must(Create(t.Context(), parse("  - {name: e2, address: 10.0.0.6, roles: [etcd, control-plane]}\n  - {name: e3, address: 10.0.0.7, roles: [etcd]}\n"), opts))
	added := kitOf(opts.Dir, "e2")
	for _, name := range kit.Shared(first.Node) {
		if !bytes.Equal(first.Files[name], added.Files[name]) {
			t.Errorf("%s changed", name)
		}
	}
	if added.Site.Generation != 2 || !slices.Equal(added.Site.Founders, []string{"e1"}) {
		t.Errorf("got %+v", added.Site)
	}
	must(Create(t.Context(), parse(""), opts))
	if _, err := os.Stat(opts.Dir + "/kits/e2.kit"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a dropped node's kit stays: %v", err)
	}
	must(0, os.Remove(opts.Dir+"/"+secretsFile))
	if _, err := Create(t.Context(), parse(""), opts); err == nil || !strings.Contains(err.Error(), "has kits but no") {
		t.Errorf("it replaced lost CAs: %v", err)
	}
}

func TestNeighbouringStagesOfARotationTrustEachOther(t *testing.T) {
	opts := Options{Dir: t.TempDir()}
	must(Create(t.Context(), parse(""), opts))
	kits := []*kit.Kit{kitOf(opts.Dir, "cp1")}
	for range 3 {
		must(RotateCA(t.Context(), nil, opts))
		kits = append(kits, kitOf(opts.Dir, "cp1"))
	}
	for _, leaf := range kit.Leaves(kits[0].Cluster, kits[0].Node) {
		var trust []string
		for _, verifier := range kits {
			row := ""
			for _, holder := range kits {
				_, err := must(pki.ParseCerts(holder.Pair(leaf.Name).Cert))[0].Verify(x509.VerifyOptions{
					Roots: pki.Pool(verifier.Authority(leaf.Authority).Cert), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
				})
				row += map[bool]string{true: "y", false: "n"}[err == nil]
			}
			trust = append(trust, row)
		}
		if got := fmt.Sprint(trust); got != "[yynn yyyy yyyy nnyy]" {
			t.Errorf("%s: the stages trust %s", leaf.Name, got)
		}
	}
}

func FuzzKit(f *testing.F) {
	f.Add(must(os.ReadFile("../../testdata/formats/site-v1/kits/w1.kit")))
	f.Fuzz(func(t *testing.T, data []byte) {
		if k, err := kit.Read(bytes.NewReader(data)); err == nil && len(kit.Leaves(k.Cluster, k.Node)) == 0 {
			t.Error("it accepted a kit for a node with no role")
		}
	})
}
