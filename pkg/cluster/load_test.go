package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/pki"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// load loads a one-node cluster whose settings start at line 6, with files beside it.
func load(t *testing.T, settings string, files map[string]string) (*Cluster, error) {
	dir := t.TempDir()
	for name, text := range files {
		must(0, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	path := filepath.Join(dir, "cluster.yaml")
	must(0, os.WriteFile(path, []byte(one+settings), 0o600))
	return Load(path)
}

func TestLoadRefusesSettingsThatParseStillOpens(t *testing.T) {
	const pod = "kubeadm: {patches: [{target: kube-scheduler, patch: %s}]}"
	for _, test := range []struct{ settings, want string }{
		{
			"kubelet:\n  config:\n    maxPod: 200",
			`:8: kubelet.config.maxPod: unknown field "maxPod"; did you mean "maxPods"?`,
		},
		{"kubelet:\n  config:\n    maxPods: lots", ":8: kubelet.config.maxPods: expected a whole number"},
		{"kubelet: {config: {maxPods: 1.5}}", "maxPods: expected a whole number"},
		{"kubelet: {config: {maxPods: 4000000000}}", "fits in 32 bits"},
		{"kubelet: {config: {MaxPods: 1}}", `did you mean "maxPods"?`},
		{"kubelet: {config: {syncFrequency: 60}}", "syncFrequency: expected a duration"},
		{"kubelet: {config: {systemReserved: {cpu: 1}}}", "systemReserved.cpu: expected text"},
		{"kubelet: {config: {clusterDNS: 10.0.0.9}}", "clusterDNS: expected a list"},
		{"kubelet: {config: {registerWithTaints: [{efect: NoSchedule}]}}", `[0].efect: unknown field`},
		{"kubelet: {config: {$patch: replace}}", `unknown field "$patch"`},
		{"kubeProxy: {config: {conntrack: {maxPerCor: 0}}}", `did you mean "maxPerCore"?`},
		{"kubeProxy: {config: {conntrack: 0}}", "conntrack: expected fields"},
		{"kubeadm: {config: {apiServer: {extraArgs: {v: '2'}}}}", "extraArgs: expected a list"},
		{"kubeadm: {config: {apiServer: {certSAN: [a]}}}", `did you mean "certSANs"?`},
		{fmt.Sprintf(pod, "{spec: {container: []}}"), `:6: kubeadm.patches[0].patch.spec.container: unknown`},
		{fmt.Sprintf(pod, "{spec: {overhead: {cpu: much}}}"), "cpu: expected a quantity"},
		{"containerd: {config: {plugin: {}}}", `did you mean "plugins"?`},
		{"containerd: {config: {oom_score: low}}", "oom_score: expected a whole number"},
		{"etcd: {extraArgs: {force-new-cluster: \"true\"}}", ":6: etcd.extraArgs.force-new-cluster: it ejects the other"},
		{"etcd: {extraArgs: {wal-dir: wal}}", `:6: etcd.extraArgs.wal-dir: "wal" is not the absolute path`},
		{"etcd: {backups: {keep: 0}}", ":6: etcd.backups.keep: must be 1 or more"},
		{"dns: {upstreams: [10.100.0.53]}", ":6: dns.upstreams[0]: 10.100.0.53 is inside network.services"},
		{`dns: {upstreams: ["10.244.0.53:53"]}`, "10.244.0.53 is inside network.pods (10.244.0.0/16)"},
		{`api: {endpoint: "10.101.0.5:6443"}`, ":6: api.endpoint: 10.101.0.5 is inside network.services"},
		{`registries: [{host: "10.102.0.7:5000"}]`, ":6: registries[0].host: 10.102.0.7 is inside"},
		{`registries: [{host: docker.io, mirrors: ["http://10.244.1.1/"]}]`, "mirrors[0]: 10.244.1.1 is inside"},
		{"upgrade: {batch: 0}", ":6: upgrade.batch: must be 1 or more"},
	} {
		if _, err := load(t, test.settings, nil); !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%s\ngot  %v\nwant %s", test.settings, err, test.want)
		}
		if _, err := Parse("stored", []byte(one+test.settings)); err != nil {
			t.Errorf("a kit with these settings no longer opens: %v", err)
		}
	}
}

func TestLoadAcceptsValidSettings(t *testing.T) {
	c, err := load(t, `
etcd: {backups: {keep: }}
kubelet:
  config:
    kind: KubeletConfiguration
    maxPods: 200
    containerLogMaxFiles: null
    failSwapOn: no
    memoryThrottlingFactor: 0.8
    evictionHard: {imagefs.available: 15%, memory.available: null}
    logging: {flushFrequency: 5s, verbosity: 2, options: {json: {infoBufferSize: "0"}}}
    reservedMemory: [{numaNode: 0, limits: {memory: 1Gi}}]
kubeProxy: {config: {conntrack: {maxPerCore: 0}, iptables: {syncPeriod: 1m}}}
containerd: {config: {debug: {level: debug}, plugins: {io.containerd.cri.v1.runtime: {any: [1]}}}}
kubeadm:
  config:
    apiServer: {extraVolumes: [{name: a, hostPath: /a, mountPath: /a, readOnly: true}]}
    dns: {imageTag: v1}
  patches:
    - target: kube-apiserver
      patch:
        spec:
          workloadRef: {name: a}
          $setElementOrder/containers: [{name: kube-apiserver}]
          volumes: [{name: a, $retainKeys: [name, hostPath], hostPath: {path: /a}}, {name: b, $patch: delete}]
          containers:
            - name: kube-apiserver
              args: [{$patch: replace}, --v=2]
              resources: {requests: {cpu: 1, memory: 1Gi}}
              livenessProbe: {httpGet: {port: 6443}}
`, nil)
	if err != nil {
		t.Fatal(err)
	}
	if c.Etcd.Backups.Keep != 7 {
		t.Errorf("keep is %d, want the default", c.Etcd.Backups.Keep)
	}
}

func TestPrivateKeysAreLeftOutOfPublicFields(t *testing.T) {
	ca := must(pki.NewAuthority("site"))
	public := string(must(os.ReadFile("../../testdata/formats/bundle-v1/release.pub")))
	c := must(load(t, `
registries: [{host: r.example.com, ca: both.pem}]
trust: {keys: [release.pem]}
certificates: {authorities: {etcd: {cert: both.pem, key: both.pem}}}
`, map[string]string{"both.pem": string(ca.Key) + string(ca.Cert), "release.pem": public + string(ca.Key)}))
	if c.Registries[0].CA != string(ca.Cert) {
		t.Error("registries[0].ca is not the certificate alone")
	}
	if c.Certificates.Authorities.Etcd.Cert != string(ca.Cert) {
		t.Error("the CA's cert is not the certificate alone")
	}
	if c.Trust.Keys[0] != public {
		t.Error("trust.keys[0] is not the public key alone")
	}
}

func TestNoJoinedCertificateIsDropped(t *testing.T) {
	const settings = "registries: [{host: r.example.com, ca: ca.pem}]"
	first := string(must(pki.NewAuthority("first")).Cert)
	second := string(must(pki.NewAuthority("second")).Cert)
	for _, start := range []string{first, strings.TrimSpace(first)} {
		c := must(load(t, settings, map[string]string{"ca.pem": "\ufeff" + start + "\ufeff" + second}))
		if c.Registries[0].CA != first+second {
			t.Errorf("got\n%s", c.Registries[0].CA)
		}
	}
	_, err := load(t, settings, map[string]string{"ca.pem": first + second[:len(second)/2]})
	if !strings.Contains(fmt.Sprint(err), "only 1 of its 2 PEM blocks") {
		t.Errorf("a truncated certificate gave %v", err)
	}
}

func TestAWaiverAdmitsARegistryInTheCluster(t *testing.T) {
	settings := "registries: [{host: \"10.96.0.20:5000\"}]\npreflight: {waive: [networks]}"
	if _, err := load(t, settings, nil); err != nil {
		t.Error(err)
	}
}

func TestOpenFilesHasLimits(t *testing.T) {
	for value, valid := range map[string]bool{"65536": true, "100": false, "-1": false, "4000000000": false} {
		if _, err := load(t, "containerd: {openFiles: "+value+"}", nil); (err == nil) != valid {
			t.Errorf("%s: got %v", value, err)
		}
	}
}
