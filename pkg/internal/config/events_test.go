package config

import (
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

func TestEventsComeFirstAmongTheOverrides(t *testing.T) {
	const own = "/pods#https://10.9.9.9:2379"
	withArgs := sampleNode()
	withArgs.Cluster.API.ExtraArgs = cluster.Args{overridesFlag: own}
	for name, test := range map[string]struct {
		node Node
		rest string
	}{
		"alone":          {sampleNode(), ""},
		"api.extraArgs":  {withArgs, "," + own},
		"kubeadm.config": {withKubeadmFlags(arg{overridesFlag, own}), "," + own},
	} {
		n := test.node
		n.Cluster.Etcd.SeparateEvents = true
		n.Events.Pointed = true
		var given struct {
			APIServer struct{ ExtraArgs []arg }
		}
		must(0, yaml.Unmarshal(must(n.ownConfiguration("v1.34.3")), &given))
		got := slices.DeleteFunc(given.APIServer.ExtraArgs, func(a arg) bool { return a.Name != overridesFlag })
		if len(got) != 1 || !strings.HasPrefix(got[0].Value, "/events#https://") ||
			!strings.HasSuffix(got[0].Value, ":2382"+test.rest) {
			t.Errorf("%s: the overrides are %v", name, got)
		}
	}
}

func TestTheAPIServerChangesOnlyOnceItIsPointedAtTheEventsCluster(t *testing.T) {
	release := &archive.Contents{Kubernetes: "v1.34.3"}
	plain := must(sampleNode().Kubeadm(release)).Digest()
	for _, test := range []struct{ field, pointed bool }{{true, false}, {false, true}, {true, true}} {
		n := sampleNode()
		n.Cluster.Etcd.SeparateEvents = test.field
		n.Events.Pointed = test.pointed
		input := must(n.Kubeadm(release))
		probes := string(input["patches/kube-apiserver000-events+strategic.yaml"])
		uses := test.field && test.pointed
		if (input.Digest() != plain) != uses || (strings.Count(probes, "?exclude=etcd-override-0") == 3) != uses {
			t.Errorf("%+v: the patch is %q, and the configuration\n%s", test, probes, input["config.yaml"])
		}
	}
}
