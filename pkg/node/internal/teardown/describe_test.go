package teardown

import (
	"testing"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/state"
)

// stubFiles are plain files, with no folders.
type stubFiles struct {
	disk.FS
	content map[string][]byte
}

func (f stubFiles) ReadFile(path string) ([]byte, error) { return f.content[path], nil }

type noRoutes struct{ host.Network }

func (noRoutes) Routes() ([]host.Route, error) { return nil, nil }

func describeWithoutKit(files map[string][]byte) desired.Node {
	h := host.Host{Files: stubFiles{content: files}, Network: noRoutes{}}
	return must(describe(session.Blank(h, session.Options{})))
}

func TestTheUnitsTellTheDataFoldersOfALostKit(t *testing.T) {
	c := must(cluster.Parse("cluster.yaml", []byte(standIn)))
	c.Etcd.DataDir = "/srv/etcd 100%"
	c.Containerd.DataDir = "/srv/$images"
	c.Kubelet.DataDir = "/srv/kubelet"
	all := component.All(desired.New(&kit.Kit{Node: c.Nodes[0], Cluster: c}, &state.State{}, bundles.New(nil)))
	files := map[string][]byte{}
	for _, name := range []string{component.EtcdName, component.ContainerdName, component.KubeletName} {
		for _, f := range must(all.Named(name).Files()) {
			files[f.Path] = f.Data
		}
	}
	expect.Equal(t, "cluster", c, describeWithoutKit(files).Cluster)
}

func TestSomeoneElsesUnitGivesTheNodeNoRole(t *testing.T) {
	theirs := []byte("[Unit]\nRequiresMountsFor=/srv/theirs\n")
	n := describeWithoutKit(map[string][]byte{
		config.UnitDir + config.Etcd:       theirs,
		config.UnitDir + config.Containerd: theirs,
	})
	expect.Equal(t, "roles", nil, n.Roles)
}
