package desired

import (
	"slices"
	"testing"

	"github.com/kubeferry/kubeferry/internal/version"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

func TestOnlyTheFirstReleasesAgentCannotReadNewerFields(t *testing.T) {
	c := &cluster.Cluster{RemoteOperations: new(false), Registries: []cluster.Registry{{}, {Username: "puller"}}}
	c.Preflight.Waive = []string{"cgroups", "firewall"}
	cases := map[string][]string{
		"0.1.0":        {"a waiver of firewall", "registries[].username", "remoteOperations"},
		version.Number: nil,
	}
	for built, want := range cases {
		n := Node{Kit: &kit.Kit{Cluster: c}, Base: &archive.Contents{Kubeferry: built}}
		if got := n.UnreadableFields(); !slices.Equal(got, want) {
			t.Errorf("with a bundle from %s: got %q, want %q", built, got, want)
		}
	}
}
