package lab

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/test/lab/internal/parts"
)

func TestVersionsMatchToolModules(t *testing.T) {
	for module, requirements := range map[string][]string{
		"node": {
			"go.etcd.io/etcd/server/v3 " + parts.EtcdVersion,
			"github.com/containerd/containerd/v2 " + parts.ContainerdVersion,
			"github.com/containernetworking/plugins " + parts.CNIVersion,
		},
		"addons": {
			"github.com/coredns/coredns " + parts.CoreDNSVersion,
			"github.com/flannel-io/flannel " + parts.FlannelVersion,
			"sigs.k8s.io/cri-tools " + parts.CrictlVersion,
		},
		"runc":                            {"github.com/opencontainers/runc " + parts.RuncVersion},
		"kubernetes-" + DefaultKubernetes: {"k8s.io/kubernetes " + DefaultKubernetes},
	} {
		gomod, err := os.ReadFile(filepath.Join("modules", module, "go.mod"))
		if err != nil {
			t.Fatal(err)
		}
		words := strings.Join(strings.Fields(string(gomod)), " ") + " "
		for _, requirement := range requirements {
			if !strings.Contains(words, requirement+" ") {
				t.Errorf("module %s does not require %s", module, requirement)
			}
		}
	}
}

func TestUpRejectsBadOptions(t *testing.T) {
	t.Setenv("KUBEFERRY_LAB_CACHE", t.TempDir())
	for want, opts := range map[string]Options{
		"between 1 and":   {},
		"named twice":     {Hosts: []string{"a", "a"}},
		`name "a b"`:      {Hosts: []string{"a b"}},
		`name ".."`:       {Name: "..", Hosts: []string{"a"}},
		"is not a folder": {Hosts: []string{"a"}, Media: "lab.go"},
	} {
		if _, err := Up(t.Context(), opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Up(%+v) = %v, want an error with %q", opts, err, want)
		}
	}
}
