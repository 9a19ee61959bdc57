package kits

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/site"
)

// MakeOwn makes the site of a cluster that is this host alone. address may be empty if the host has only one.
func MakeOwn(ctx context.Context, s *session.Session, address string) error {
	if s.Lost.Kit { // New CAs would not fit what is installed.
		return s.Require()
	}
	text, c, err := ownCluster(s.Host, address)
	if err != nil {
		return err
	}
	files, err := createSite(ctx, c)
	if err != nil {
		return err
	}
	files[path.Join(session.SiteDir, "cluster.yaml")] = text
	k, err := session.ParseKit(files[path.Join(session.SiteDir, "kits", c.Nodes[0].Name+".kit")])
	if err != nil {
		return err
	}
	s.SiteFiles = files
	s.Own = k
	s.UseKit(k)
	return nil
}

func ownCluster(h host.Host, address string) ([]byte, *cluster.Cluster, error) {
	address, err := ownAddress(h, address)
	if err != nil {
		return nil, nil, err
	}
	c := &cluster.Cluster{
		APIVersion: "kubeferry/v1",
		Kind:       "Cluster",
		Name:       "local",
		Nodes:      []cluster.Node{{Name: h.Kernel.Hostname(), Address: address, Roles: cluster.Roles()}},
	}
	if h.Kernel.Confined() { // In a system container, these would need rights over the kernel.
		runtime := cluster.Patch{"restrict_oom_score_adj": true}
		c.KubeProxy.Config = cluster.Patch{"conntrack": cluster.Patch{"maxPerCore": 0}}
		c.Containerd.Config = cluster.Patch{"plugins": cluster.Patch{"io.containerd.cri.v1.runtime": runtime}}
	}
	text, err := c.Marshal()
	if err == nil {
		c, err = cluster.Parse("a cluster of this host alone", text)
	}
	if err != nil {
		return nil, nil, step.Advise(err, "write a cluster.yaml, run `nodeinstall site create`, and pass --kit")
	}
	return text, c, nil
}

// createSite returns a new site folder's files, by the paths that they will have on the node.
func createSite(ctx context.Context, c *cluster.Cluster) (map[string][]byte, error) {
	dir, err := os.MkdirTemp("", "kubeferry-site-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if _, err := site.Create(ctx, c, site.Options{Dir: dir}); err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	made := os.DirFS(dir)
	return files, fs.WalkDir(made, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path.Join(session.SiteDir, name)], err = fs.ReadFile(made, name)
		}
		return err
	})
}

func ownAddress(h host.Host, given string) (string, error) {
	if given != "" {
		return given, nil
	}
	addresses, err := h.Network.Addresses()
	switch i := slices.IndexFunc(addresses, func(a host.Address) bool { return a.Default }); {
	case err != nil:
		return "", err
	case i >= 0 || len(addresses) == 1:
		return addresses[max(i, 0)].IP.String(), nil
	case len(addresses) == 0:
		return "", errors.New("this host has no IPv4 address but loopback; give an interface one, even a dummy interface")
	}
	return "", fmt.Errorf("this host has several addresses and no default route; choose one of %s with --address",
		listAddresses(addresses))
}
