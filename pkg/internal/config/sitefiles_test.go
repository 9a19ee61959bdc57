package config

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/pkg/cluster"
)

func TestAPodMountsTheFilesThatItsSettingsLeadTo(t *testing.T) {
	n := sampleNode()
	carry := func(path, text string) {
		encoded := base64.StdEncoding.EncodeToString([]byte(text))
		n.Cluster.Files = append(n.Cluster.Files, cluster.File{Path: path, Base64: encoded})
	}
	carry("/etc/site/ca.pem", "first")
	carry("/etc/site/hook.conf", "certificate-authority: /etc/site/ca.pem")
	carry("/etc/site/other", "other")
	carry("/etc/site/ca", "a key, whose path starts another")
	n.Cluster.API.ExtraArgs = cluster.Args{"audit-webhook-config-file": "/etc/site/hook.conf"}
	before := must(n.Kubeadm(release()))
	patch := string(before["patches/kube-apiserver000-files+strategic.json"])
	for path, want := range map[string]bool{"ca.pem": true, "hook.conf": true, "other": false, `ca"`: false} {
		if strings.Contains(patch, `"mountPath":"/etc/site/`+path) != want {
			t.Errorf("%s: want mounted=%t in %s", path, want, patch)
		}
	}
	if patch := before["patches/kube-scheduler000-files+strategic.json"]; patch != nil {
		t.Errorf("the scheduler gets %s", patch)
	}
	n.Cluster.Files[0].Base64 = base64.StdEncoding.EncodeToString([]byte("second"))
	if must(n.Kubeadm(release())).Digest() == before.Digest() {
		t.Error("a changed file leaves the pods as they are")
	}
}
