package node

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

// adopt gives every node a kit with further YAML, and allows no outage.
func (r *rig) adopt(more string) {
	r.t.Helper()
	r.editSite(func(f *clusterFile) { f.more = more })
	r.guard.protect(false, func() { r.mustAll(upWithKits, r.machines()...) })
	r.wantHealthy()
}

func (r *rig) changesOnCP1(line string) string {
	r.t.Helper()
	return fmt.Sprint(r.must("cp1", line).result.(*Result).Changes)
}

func siteFile(path, text, more string) string {
	encoded := base64.StdEncoding.EncodeToString([]byte(text))
	return fmt.Sprintf("files: [{path: %s, base64: %s, %s}]\n", path, encoded, more)
}

func TestTheProfileComesToARunningClusterAndLeavesIt(t *testing.T) {
	scenario(t, dedicated, func(r *rig) {
		r.adopt("profile: cis\n")
		r.wantText(r.machine("e1").Text(etcdUnit), "User=etcd", config.EtcdCopies+"/peer.key")
		r.want(r.machine("e1").Text(config.EtcdCopies+"/ca.key") == "", "etcd's user has the CA's key")
		r.wantText(r.machine("cp2").Text(apiManifest), "--profiling=false", "--audit-policy-file=")
		r.wantText(r.machine("cp2").Text("/proc/sys/kernel/panic"), "10")
		r.mustAll("certs renew", r.machines()...)
		e1 := r.machine("e1")
		r.want(e1.Text(config.EtcdCopies+"/peer.crt") == e1.Text(config.PKI+"etcd/peer.crt"), "the copy was not renewed")
		r.adopt("")
		r.wantNowhere(etcdUnit, "User=")
		r.wantNowhere(config.EtcdCopies+"/peer.key", "KEY")
		r.want(len(r.machine("cp1").Files("/etc/kubernetes/site")) == 0, "the audit policy is still there")
	})
}

func TestAChangedSiteFileRestartsOnlyWhatReadsIt(t *testing.T) {
	const path = "/etc/site/ca.pem"
	scenario(t, stacked, func(r *rig) {
		r.set(setting{"api", "oidc-ca-file", path})
		r.adopt(siteFile(path, "first", "roles: [control-plane]"))
		r.want(r.machine("w1").Text(path) == "", "the worker has a control plane's file")
		r.editSite(func(f *clusterFile) { f.more = siteFile(path, "second", "roles: [control-plane]") })
		changes := r.changesOnCP1(upWithKits + " --dry-run")
		r.wantText(changes, path)
		r.want(!strings.Contains(changes, "second") && !strings.Contains(changes, "kubelet"), "it would do: %s", changes)
		r.adopt(siteFile(path, "second", "roles: [control-plane]"))
		cp1 := r.machine("cp1")
		copies := cp1.Files("/etc/kubernetes/site")
		r.want(len(copies) == 1 && cp1.Text(copies[0]) == "second" && cp1.Text(path) == "second", "it has %v", copies)
	})
}

func TestASiteFileThatLeavesGivesBackTheOriginalAndRestartsItsReader(t *testing.T) {
	const path = "/etc/containerd/conf.d/gpu.toml"
	scenario(t, single, func(r *rig) {
		cp1 := r.machine("cp1")
		cp1.Edit(func(disk *memfs.Tree) { disk.Put(path, "the site's own") })
		r.adopt(siteFile(path, "from the kit", "readBy: [containerd]"))
		r.wantText(cp1.Text(path), "from the kit")
		r.editSite(func(f *clusterFile) { f.more = "" })
		r.wantText(r.changesOnCP1(upWithKits), "start containerd")
		r.wantText(cp1.Text(path), "the site's own")
	})
}

func TestAKitThatFailsTakesItsFilesWithIt(t *testing.T) {
	const path = "/etc/site/kubelet-plugin.yaml"
	scenario(t, single, func(r *rig) {
		r.set(setting{"kubelet", "v", fake.FatalValue})
		r.editSite(func(f *clusterFile) { f.more = siteFile(path, "text", "readBy: [kubelet]") })
		r.mustFail("cp1", upWithKits, "back on its previous settings")
		r.wantNowhere(path, "text")
		r.wantHealthy()
	})
}

func TestANodesOwnSettingsReachItAlone(t *testing.T) {
	const settings = "/etc/kubernetes/kubelet.yaml"
	scenario(t, stacked, func(r *rig) {
		r.editSite(func(f *clusterFile) {
			f.nodes = slices.Clone(f.nodes)
			f.nodes[1].Kubelet.Config = cluster.Patch{"maxPods": 251, "evictionHard": cluster.Patch{"pid.available": "9%"}}
		})
		r.adopt("kubelet: {config: {maxPods: 200, evictionHard: {nodefs.available: 7%}}}\n")
		r.wantText(r.machine("cp2").Text(settings), "maxPods: 251", "pid.available: 9%", "nodefs.available: 7%")
		r.wantText(r.machine("cp1").Text(settings), "maxPods: 200")
		for _, file := range []string{"/node.kit", "/state.json"} {
			r.want(!strings.Contains(r.machine("w1").Text(config.Home+file), "maxPods: 251") &&
				!strings.Contains(r.machine("w1").Text(config.Home+file), "pid.available"), "w1's %s has them", file)
		}
	})
}

func TestTheAgentRestoresTheEgressRulesAfterABoot(t *testing.T) {
	scenario(t, single, func(r *rig) {
		r.adopt("network: {denyEgress: [169.254.169.254]}\n")
		r.machine("cp1").Reboot()
		r.settle()
		r.wantHealthy()
		r.editSite(func(f *clusterFile) { f.more = "" })
		r.wantText(r.changesOnCP1(upWithKits), "denyEgress")
	})
}

func TestADropInIsLoadedBeforeItsUnitIsTried(t *testing.T) {
	const path = config.UnitDir + config.Kubelet + ".d/site.conf"
	scenario(t, single, func(r *rig) {
		broken := "[Service]\nExecStart=/usr/local/bin/kubelet --v=" + fake.FatalValue + "\n"
		r.editSite(func(f *clusterFile) { f.more = siteFile(path, broken, "") })
		r.mustFail("cp1", upWithKits, "back on its previous settings")
		r.wantNowhere(path, "ExecStart")
		r.wantHealthy()
	})
}

func TestAFileThatTheHostHadAlreadyIsKeptAndGetsItsReader(t *testing.T) {
	const path = "/etc/site/same"
	scenario(t, single, func(r *rig) {
		cp1 := r.machine("cp1")
		cp1.Edit(func(disk *memfs.Tree) { disk.Put(path, "same") })
		r.adopt(siteFile(path, "same", "mode: 644"))
		r.editSite(func(f *clusterFile) { f.more = siteFile(path, "same", "mode: 644, readBy: [kubelet]") })
		r.wantText(r.changesOnCP1(upWithKits), "start kubelet")
		r.adopt("")
		r.wantText(cp1.Text(path), "same")
	})
}

func TestAuthorizersThatLockTheClusterOutAreRolledBack(t *testing.T) {
	const authorizers = `api:
  authorization: |
    apiVersion: apiserver.config.k8s.io/v1
    kind: AuthorizationConfiguration
    authorizers:
      - type: Webhook
        name: site
        webhook:
          timeout: 3s
          subjectAccessReviewVersion: v1
          failurePolicy: %s
          connectionInfo: {type: KubeConfigFile, kubeConfigFile: /etc/site/hook.conf}
      - {type: Node, name: node}
      - {type: RBAC, name: rbac}
`
	kubeconfig := siteFile("/etc/site/hook.conf", "kind: Config", "roles: [control-plane]")
	scenario(t, stacked, func(r *rig) {
		r.adopt(fmt.Sprintf(authorizers, "NoOpinion") + kubeconfig)
		r.editSite(func(f *clusterFile) { f.more = fmt.Sprintf(authorizers, "Deny") + kubeconfig })
		r.mustFail("cp1", upWithKits, "kubernetes-admin may not list nodes", "back on its previous settings")
		r.mustFail("cp2", upWithKits, "failed on cp1")
		r.wantHealthy()
	})
}
