package config

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/pki"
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

func sampleNode() Node {
	c := must(cluster.Load("testdata/cluster.yaml"))
	return Node{Cluster: c, Node: c.Nodes[0]}
}

func TestKubeadmInput(t *testing.T) {
	got := must(sampleNode().Kubeadm(release()))["config.yaml"]
	if *update {
		must(0, os.WriteFile("testdata/kubeadm.golden", got, 0o644))
	}
	if diff := cmp.Diff(string(must(os.ReadFile("testdata/kubeadm.golden"))), string(got)); diff != "" {
		t.Errorf("if this is meant, run `make generate`:\n%s", diff)
	}
}

func TestARegistryPasswordStaysPrivate(t *testing.T) {
	for _, password := range []string{"hunter2", "two words hunter2", "it's hunter2", `it's "quoted" hunter2`} {
		n := sampleNode()
		login := cluster.Patch{"auth": cluster.Patch{"username": "me", "password": password}}
		n.Cluster.Containerd.Config = cluster.Patch{"configs": cluster.Patch{"example.com": login}}
		files := slices.DeleteFunc(must(n.ContainerdFiles(release())), func(f ledger.File) bool {
			return !bytes.Contains(f.Data, []byte("hunter2"))
		})
		if len(files) != 1 || files[0].Mode != 0o600 {
			t.Fatalf("the password is in %+v", files)
		}
		dir := t.TempDir()
		files[0].Path = filepath.Join(dir, "config.toml")
		diff := ledger.Empty(disk.Local(), dir).Diff(t.Context(), files)[0].Diff
		if strings.Contains(diff, "hunter2") || !strings.Contains(diff, "username") {
			t.Errorf("the diff is\n%s", diff)
		}
	}
}

func TestObjectsChangeOnlyWithTheirInputs(t *testing.T) {
	c := must(cluster.Load("testdata/cluster.yaml"))
	templates := []string{"access", "kube-proxy", "flannel", "coredns"}
	old, next := must(pki.NewAuthority("old")), must(pki.NewAuthority("new"))
	versions := func(ca pki.Authority) map[string]string {
		all := map[string]string{}
		for _, o := range must(Objects(c, release(), ca, templates)) {
			all[o.String()] = fmt.Sprint(o.GetAnnotations())
		}
		return all
	}
	before := versions(old)
	changed := func(after map[string]string, want ...string) {
		t.Helper()
		for name := range before {
			if (before[name] != after[name]) != slices.Contains(want, name) {
				t.Errorf("%s: changed=%t", name, before[name] != after[name])
			}
		}
	}
	changed(versions(next),
		"ConfigMap cluster-info", "DaemonSet kube-proxy", "DaemonSet kube-flannel-ds", "Deployment coredns")
	c.DNS.Upstreams = nil
	changed(versions(old), "ConfigMap coredns", "Deployment coredns")
}

func TestSystemPodsCarryTheCAsThatTheyTrust(t *testing.T) {
	c := must(cluster.Load("testdata/cluster.yaml"))
	old, next := must(pki.NewAuthority("old")), must(pki.NewAuthority("new"))
	podOf := func(template string, cas ...[]byte) (pod corev1.PodTemplateSpec) {
		for _, o := range must(Objects(c, release(), pki.Authority{Cert: slices.Concat(cas...)}, []string{template})) {
			if own, has := o.PodTemplate(); has {
				pod = own
			}
		}
		return pod
	}
	for _, template := range []string{
		"kube-proxy", "flannel", "coredns", "metrics-server", "local-volumes", "network-policies",
	} {
		pod := podOf(template, old.Cert, next.Cert)
		trusted := must(pki.ParseCerts([]byte(pod.Annotations["kubeferry.io/authorities"])))
		expect.Equal(t, template+"'s CAs", 2, len(trusted))
		expect.Equal(t, template+"'s use of kube-root-ca.crt", new(false), pod.Spec.AutomountServiceAccountToken)
		expect.Equal(t, template+"'s first mount", pod.Spec.Volumes[0].Name, pod.Spec.Containers[0].VolumeMounts[0].Name)
		file := pod.Spec.Volumes[0].Projected.Sources[1].DownwardAPI.Items[0]
		expect.Equal(t, template+"'s ca.crt", "metadata.annotations['kubeferry.io/authorities']", file.FieldRef.FieldPath)
		expect.Equal(t, template+" when the other CA signs", pod, podOf(template, next.Cert, old.Cert))
	}
}

func TestContainerdTakesDropInsOfItsOwnFormat(t *testing.T) {
	for _, test := range []struct {
		containerd string
		patch      cluster.Patch
		want       string
	}{
		{"v2.3.4", nil, "version = 4"},
		{"v2.2.1", nil, "version = 3"},
		{"", nil, "version = 3"},
		{"v2.3.4", cluster.Patch{"metrics": cluster.Patch{"address": "127.0.0.1:1338"}}, "version = 3"},
	} {
		c := sampleNode().Cluster
		c.Containerd.Config = test.patch
		bundle := &archive.Contents{Files: []archive.File{{Name: "containerd", Core: true, Version: test.containerd}}}
		if got := must(containerdConfig(c, bundle)); !bytes.Contains(got, []byte(test.want)) {
			t.Errorf("containerd %q with the patch %v has:\n%s", test.containerd, test.patch, got)
		}
	}
}

func TestContainerdKeepsLayersOnlyIfTheSiteNeedsThem(t *testing.T) {
	for settings, keeps := range map[string]bool{
		`{}`:                                 false,
		`{"discard_unpacked_layers": true}`:  false,
		`{"discard_unpacked_layers": false}`: true,
		`{"snapshotter": "zfs"}`:             true,
	} {
		c := sampleNode().Cluster
		c.Containerd.Config = nil
		patch := `{"plugins": {"io.containerd.cri.v1.images": ` + settings + `}}`
		must(0, json.Unmarshal([]byte(patch), &c.Containerd.Config))
		discards := bytes.Contains(must(containerdConfig(c, release())), []byte("discard_unpacked_layers = true"))
		expect.Equal(t, "an import with "+settings+" keeps layers", keeps, KeepsLayers(c))
		expect.Equal(t, "a pull with "+settings+" keeps layers", keeps, !discards)
	}
}

func TestFlannelsPodCopiesItsPluginOnlyForTheFirstInstaller(t *testing.T) {
	for installer, copies := range map[string]bool{"0.1.0": true, "0.2.0": false} {
		bundle := release()
		bundle.Kubeferry = installer
		objects := must(json.Marshal(must(Objects(sampleNode().Cluster, bundle, pki.Authority{}, []string{"flannel"}))))
		expect.Equal(t, "an init container with "+installer, copies, bytes.Contains(objects, []byte("initContainers")))
	}
}

func TestPodsThatPrecedeCoreDNSResolveTheEndpointThroughTheHost(t *testing.T) {
	for _, test := range []struct {
		endpoint  string
		upstreams []string
		want      bool
	}{
		{"k8s.example.com:443", nil, true},
		{"k8s.example.com:443", []string{"10.0.0.54:5353"}, true},
		{"k8s.example.com:443", []string{"10.0.0.53"}, false},
		{"10.0.0.9:443", nil, false},
		{"", nil, false},
	} {
		c := sampleNode().Cluster
		c.API.Endpoint = test.endpoint
		c.DNS.Upstreams = test.upstreams
		for _, template := range []string{"kube-proxy", "flannel"} {
			objects := must(json.Marshal(must(Objects(c, release(), pki.Authority{}, []string{template}))))
			if got := bytes.Contains(objects, []byte("/etc/resolv.conf")); got != test.want {
				t.Errorf("%s with %+v: uses the host's resolver: %t", template, test, got)
			}
		}
	}
}
