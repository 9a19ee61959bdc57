package kits

import (
	"bytes"
	"os"
	"testing"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

const sampleKit = "../../../../testdata/formats/site-v1/kits/cp1.kit"

func TestAnInstalledNodeTakesOnlyKitsThatItCanChangeTo(t *testing.T) {
	for want, edit := range map[string]func(*kit.Kit){
		"": func(k *kit.Kit) {
			k.Site.Generation++
			k.Node.Roles = cluster.Roles()
			k.Cluster.DNS.Upstreams = []string{"10.0.0.53"}
		},
		"another cluster's":                func(k *kit.Kit) { k.Site.ID = "other" },
		"already has generation":           func(k *kit.Kit) { k.Site.Generation-- },
		"network.pods cannot change":       func(k *kit.Kit) { k.Cluster.Network.Pods = "10.8.0.0/16" },
		"etcd-prefix cannot change":        func(k *kit.Kit) { k.Cluster.API.ExtraArgs = cluster.Args{"etcd-prefix": "/x"} },
		"wal-dir cannot change":            func(k *kit.Kit) { k.Cluster.Etcd.ExtraArgs = cluster.Args{"wal-dir": "/x"} },
		"the kit is that of other":         func(k *kit.Kit) { k.Node = cluster.Node{Name: "other", Address: "10.0.0.9"} },
		"etcd.dataDir cannot change":       func(k *kit.Kit) { k.Cluster.Etcd.DataDir = "/srv/etcd" },
		"the node's address cannot change": func(k *kit.Kit) { k.Node.Address = "10.0.0.9" },
		"the node's roles cannot change":   func(k *kit.Kit) { k.Node.Roles = []cluster.Role{cluster.Worker} },
	} {
		k := must(kit.Load(sampleKit, seal.Keys{}))
		edit(k)
		expect.Error(t, checkChange(must(kit.Load(sampleKit, seal.Keys{})), k), want)
	}
}

func TestANewerKitIsRefusedByName(t *testing.T) {
	newer := bytes.Replace(must(os.ReadFile(sampleKit)), []byte(`"format": 1`), []byte(`"format": 3`), 1)
	_, err := read(bytes.NewReader(newer), seal.Keys{})
	expect.Error(t, err, "kit format 3 needs a newer nodeinstall")
}

// The agent of an older release reads the stored kit, and would refuse fields that it does not know.
func TestAKitIsStoredAsItCame(t *testing.T) {
	expect.Equal(t, "bytes", must(os.ReadFile(sampleKit)), must(load(disk.Local(), sampleKit, seal.Keys{})).Raw)
}
