package site

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/filetar"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

// The samples are as release 0.1.0 wrote them. They are never regenerated.
const sampleDir = samples + "site-v1"

var (
	sampleSite    = kit.Site{ID: "nhia2ifmc7xpsz7h", Generation: 1, Epoch: 0, Founders: []string{"cp1"}}
	sampleCluster = &cluster.Cluster{
		APIVersion: "kubeferry/v1",
		Kind:       "Cluster",
		Name:       "sample",
		Nodes: []cluster.Node{
			{Name: "cp1", Address: "10.0.0.1", Roles: []cluster.Role{"etcd", "control-plane"}},
			{Name: "w1", Address: "10.0.0.2", Roles: []cluster.Role{"worker"}, Labels: map[string]string{"tier": "app"}},
		},
		Network: cluster.Network{
			Pods: "10.244.0.0/16", Services: "10.96.0.0/12", Domain: "cluster.local", Plugin: "flannel", Backend: "vxlan",
		},
		Kubelet:    cluster.Kubelet{DataDir: "/var/lib/kubelet"},
		KubeProxy:  cluster.KubeProxy{Mode: "iptables"},
		Containerd: cluster.Containerd{DataDir: "/var/lib/containerd"},
		Etcd: cluster.EtcdSettings{
			DataDir: "/var/lib/etcd",
			Backups: cluster.Backups{Dir: "/var/backups/kubeferry", Schedule: "daily", Keep: 7},
		},
		Certificates: cluster.Certificates{Validity: "8760h"},
		Upgrade:      cluster.Upgrade{Batch: 1},
	}
	// sampleSecrets has the start of each shared file's SHA-256.
	sampleSecrets = map[string]string{
		"ca.crt": "46cfaa81", "ca.key": "dc271d73", "etcd/ca.crt": "5e2dd06c", "etcd/ca.key": "dcc7021e",
		"front-proxy-ca.crt": "7bf1cd7a", "front-proxy-ca.key": "410c77ed",
		"sa.key": "a6264669", "sa.pub": "c3a3bead", "encryption.key": "d018f9f3",
	}
)

func sums(files filetar.Files, names ...string) map[string]string {
	short := map[string]string{}
	for _, name := range names {
		short[name] = fmt.Sprintf("%.4x", sha256.Sum256(files[name]))
	}
	return short
}

func TestTheReleasedClusterFileMeansTheSame(t *testing.T) {
	expect.Equal(t, "cluster", sampleCluster, must(cluster.Load(sampleDir+"/cluster.yaml")))
}

func TestTheReleasedSiteFolderMeansTheSame(t *testing.T) {
	s := must(loadSecrets(sampleDir, seal.Keys{}))
	expect.Equal(t, "site", sampleSite, s.Site)
	expect.Equal(t, "cluster", sampleCluster, must(Cluster(Options{Dir: sampleDir})))
	expect.Equal(t, "secrets", sampleSecrets, sums(s.files, kit.Shared(sampleCluster.Nodes[0])...))

	dir := t.TempDir()
	must(0, os.CopyFS(dir, os.DirFS(sampleDir)))
	must(Create(t.Context(), must(cluster.Load(dir+"/cluster.yaml")), Options{Dir: dir}))
	expect.Equal(t, "authorities.tar after a rerun", read(sampleDir+"/"+secretsFile), read(dir+"/"+secretsFile))
}

func TestTheReleasedKitsMeanTheSame(t *testing.T) {
	plane := kitOf(sampleDir, "cp1")
	expect.Equal(t, "site", sampleSite, plane.Site)
	expect.Equal(t, "node", sampleCluster.Nodes[0], plane.Node)
	expect.Equal(t, "cluster", sampleCluster, plane.Cluster)
	expect.Equal(t, "secrets", sampleSecrets, sums(plane.Files, kit.Shared(plane.Node)...))
	want := slices.Collect(maps.Keys(sampleSecrets))
	for leaf := range strings.FieldsSeq(`admin apiserver apiserver-etcd-client apiserver-kubelet-client
		controller-manager etcd/peer etcd/server front-proxy-client kubelet scheduler`) {
		want = append(want, leaf+".crt", leaf+".key")
	}
	slices.Sort(want)
	expect.Equal(t, "files", want, slices.Sorted(maps.Keys(plane.Files)))

	worker := kitOf(sampleDir, "w1")
	expect.Equal(t, "worker's files",
		map[string]string{"ca.crt": "46cfaa81", "kubelet.crt": "d7a5bbe6", "kubelet.key": "30826ab0"},
		sums(worker.Files, slices.Collect(maps.Keys(worker.Files))...))
	encrypted := must(kit.Load(sampleDir+"/w1-encrypted.kit", seal.Keys{Passphrase: passphrase}))
	for _, k := range []*kit.Kit{worker, encrypted} {
		expect.Equal(t, "worker's site", sampleSite, k.Site)
		expect.Equal(t, "worker's node", sampleCluster.Nodes[1], k.Node)
		expect.Equal(t, "worker's cluster", sampleCluster, k.Cluster)
		expect.Equal(t, "worker's CA", plane.Files["ca.crt"], k.Files["ca.crt"])
	}
}
