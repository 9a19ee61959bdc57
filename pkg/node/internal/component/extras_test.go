package component

import (
	"testing"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

func TestEveryExtraOfTheCatalogIsAComponent(t *testing.T) {
	expect.Equal(t, "extras", catalog.Extras(), Possible().Extras())
}

func TestAnotherPodNetworkGetsNoSecondEnforcer(t *testing.T) {
	n := sampleNode(cluster.Worker)
	n.ControlPlane = &archive.Contents{Extras: catalog.Extras()}
	n.Cluster.Network.Plugin = "none"
	expect.Equal(t, "extras", []string{catalog.MetricsServer, catalog.LocalVolumes}, All(n).Extras())
}
