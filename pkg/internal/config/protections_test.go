package config

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// apiFlag returns every value that kubeadm is given for one of the API server's flags.
func apiFlag(n Node, name string) (values []string) {
	var given struct {
		APIServer struct{ ExtraArgs []arg }
	}
	must(0, yaml.Unmarshal(must(clusterConfiguration(n.Cluster, "v1.34.3")), &given))
	for _, a := range given.APIServer.ExtraArgs {
		if a.Name == name {
			values = append(values, a.Value)
		}
	}
	return values
}

func withKubeadmFlags(list ...arg) Node {
	n := sampleNode()
	n.Cluster.Kubeadm.Config = cluster.Patch{"apiServer": cluster.Patch{"extraArgs": list}}
	return n
}

func TestAListFlagKeepsItsProtection(t *testing.T) {
	const plugins, modes = "enable-admission-plugins", "authorization-mode"
	for _, c := range []struct {
		args cluster.Args
		flag string
		want []string
	}{
		{cluster.Args{"v": "2"}, plugins, nil}, // kubeadm's default applies.
		{cluster.Args{plugins: "AlwaysPullImages"}, plugins, []string{"NodeRestriction,AlwaysPullImages"}},
		{cluster.Args{plugins: ""}, plugins, []string{"NodeRestriction"}},
		{cluster.Args{plugins: "A,NodeRestriction"}, plugins, []string{"A,NodeRestriction"}},
		{cluster.Args{plugins: "A", "disable-admission-plugins": "B,NodeRestriction"}, plugins, []string{"A"}},
		{cluster.Args{modes: "Webhook"}, modes, []string{"Node,RBAC,Webhook"}},
		{cluster.Args{modes: "RBAC,Webhook"}, modes, []string{"Node,RBAC,Webhook"}},
	} {
		n := sampleNode()
		n.Cluster.API.ExtraArgs = maps.Clone(c.args)
		if got := apiFlag(n, c.flag); !slices.Equal(got, c.want) {
			t.Errorf("api.extraArgs %v: got %q, want %q", c.args, got, c.want)
		}
		if !maps.Equal(n.Cluster.API.ExtraArgs, c.args) {
			t.Errorf("the cluster file's %v became %v", c.args, n.Cluster.API.ExtraArgs)
		}
		if got := apiFlag(withKubeadmFlags(argList(cluster.Args{}, c.args)...), c.flag); !slices.Equal(got, c.want) {
			t.Errorf("kubeadm.config %v: got %q, want %q", c.args, got, c.want)
		}
	}
}

func TestKubeadmFlagsKeepSecretsReadable(t *testing.T) {
	const name = "encryption-provider-config"
	for given, want := range map[arg]string{{"v", "2"}: encryptionConfig, {name, "/etc/kms.yaml"}: "/etc/kms.yaml"} {
		if got := apiFlag(withKubeadmFlags(given), name); !slices.Equal(got, []string{want}) {
			t.Errorf("with %v: got %q", given, got)
		}
	}
}

// kubeadm lets a flag repeat, and the API server joins the lists.
func TestARepeatedListFlagLosesNoItem(t *testing.T) {
	const name = "enable-admission-plugins"
	got := strings.Join(apiFlag(withKubeadmFlags(arg{name, "A"}, arg{name, "B"}), name), ",")
	if want := "NodeRestriction,A,B"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
