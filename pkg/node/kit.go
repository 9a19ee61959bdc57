package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/site"
)

// use makes k the node's kit.
func (m *machine) use(k *kit.Kit) {
	m.disconnect()
	m.kit, m.node = k, config.Node{Cluster: m.state.Members.over(k), Node: k.Node}
}

// takeKit switches to the kit that the options name, if the node may.
func (m *machine) takeKit(ctx context.Context) error {
	if m.opts.Kit == "" {
		return nil
	}
	k, err := pickKit(m.opts.Kit, m.node.Name, seal.Keys{Passphrase: m.opts.Passphrase})
	if err != nil {
		return err
	}
	if m.kit != nil {
		if err := checkKit(m.kit, k); err != nil {
			return err
		}
		if err := m.checkRotation(ctx, k); err != nil {
			return err
		}
	}
	m.use(k)
	return nil
}

// pickKit loads a kit. From a folder it takes the one with the node's or the
// host's name, or else the one with an address of this host.
func pickKit(path, name string, keys seal.Keys) (*kit.Kit, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return kit.Load(path, keys)
	}
	if host.Exists(filepath.Join(path, "kits")) {
		path = filepath.Join(path, "kits")
	}
	entries, err := os.ReadDir(path)
	addresses, addressErr := host.Addresses()
	if err := errors.Join(err, addressErr); err != nil {
		return nil, err
	}
	hostname, _ := os.Hostname()
	short, _, _ := strings.Cut(hostname, ".")
	var named, others []string
	for _, e := range entries {
		// Sticks formatted with FAT change the case of names, and macOS adds "._" files.
		base, isKit := strings.CutSuffix(strings.ToLower(e.Name()), ".kit")
		switch {
		case !isKit || strings.HasPrefix(base, "."):
		case base == name || strings.EqualFold(base, hostname) || strings.EqualFold(base, short):
			named = append(named, filepath.Join(path, e.Name()))
		default:
			others = append(others, filepath.Join(path, e.Name()))
		}
	}
	var unreadable error
	for i, file := range slices.Concat(named, others) {
		k, err := kit.Load(file, keys)
		switch {
		case err != nil && i < len(named):
			return nil, err
		case err != nil:
			unreadable = err
		case slices.ContainsFunc(addresses, func(a host.Address) bool { return a.IP == k.Node.Address }):
			return k, nil
		}
	}
	if len(named) > 0 { // Preflight will name the address that it lacks.
		return kit.Load(named[0], keys)
	}
	return nil, errors.Join(fmt.Errorf("no kit in %s is for this host, which is called %s and has [%s]; check cluster.yaml, or name the kit's file", path, hostname, listAddresses(addresses)), unreadable)
}

func listAddresses(addresses []host.Address) string {
	var ips []string
	for _, a := range addresses {
		ips = append(ips, a.IP)
	}
	return strings.Join(ips, ", ")
}

// checkKit refuses a kit that an installed node cannot change to.
func checkKit(old, k *kit.Kit) error {
	if old.Site.ID != k.Site.ID {
		return fmt.Errorf("this node belongs to cluster %s (site %s), and the kit is another cluster's: %s (site %s)\nuse this cluster's kit, or run `nodeinstall reset` first",
			old.Cluster.Name, old.Site.ID, k.Cluster.Name, k.Site.ID)
	}
	if k.Site.Generation < old.Site.Generation {
		return fmt.Errorf("the kit is of generation %d, and this node already has generation %d; use the site folder's current kit", k.Site.Generation, old.Site.Generation)
	}
	fixed := func(k *kit.Kit) [][2]string {
		c, roles := k.Cluster, slices.Clone(k.Node.Roles)
		if k.Node.Has(cluster.ControlPlane) { // There, the role worker is only the lack of a taint.
			roles = slices.DeleteFunc(roles, func(r cluster.Role) bool { return r == cluster.Worker })
		}
		return [][2]string{
			{"the node's name", k.Node.Name}, {"the node's address", k.Node.Address}, {"the node's roles", fmt.Sprint(roles)},
			{"network.pods", c.Network.Pods}, {"network.services", c.Network.Services}, {"network.domain", c.Network.Domain},
			{"network.plugin", c.Network.Plugin}, {"network.backend", c.Network.Backend}, {"kubeProxy.mode", c.KubeProxy.Mode},
			{"etcd.dataDir", c.Etcd.DataDir}, {"containerd.dataDir", c.Containerd.DataDir}, {"kubelet.dataDir", c.Kubelet.DataDir},
		}
	}
	var errs []error
	now := fixed(k)
	for i, was := range fixed(old) {
		if was != now[i] {
			errs = append(errs, fmt.Errorf("%s cannot change on an installed node: it is %s, and the kit says %s", was[0], was[1], now[i][1]))
		}
	}
	if len(errs) > 0 {
		errs = append(errs, errors.New("undo that in cluster.yaml and rerun `site create`, or run `nodeinstall reset` first"))
	}
	return errors.Join(errs...)
}

// makeOwnKit makes the site of a cluster that is this host alone.
func (m *machine) makeOwnKit(ctx context.Context) error {
	address, err := m.ownAddress()
	if err != nil {
		return err
	}
	name, _ := os.Hostname()
	c := &cluster.Cluster{APIVersion: "kubeferry/v1", Kind: "Cluster", Name: "local", Nodes: []cluster.Node{{Name: name, Address: address, Roles: cluster.Roles()}}}
	if host.Confined() { // In a system container, these would need rights over the kernel.
		c.KubeProxy.Config = cluster.Patch{"conntrack": cluster.Patch{"maxPerCore": 0}}
		c.Containerd.Config = cluster.Patch{"plugins": cluster.Patch{"io.containerd.cri.v1.runtime": cluster.Patch{"restrict_oom_score_adj": true}}}
	}
	text, err := c.Marshal()
	if err == nil {
		c, err = cluster.Parse("a cluster of this host alone", text)
	}
	if err != nil {
		return fmt.Errorf("%w\nwrite a cluster.yaml, run `nodeinstall site create`, and pass --kit", err)
	}
	if m.ownSite, err = os.MkdirTemp("", "kubeferry-site-"); err != nil {
		return err
	}
	made, err := site.Create(ctx, c, site.Options{Dir: m.ownSite})
	if err != nil {
		return err
	}
	k, err := kit.Load(made.Kits[0], seal.Keys{})
	if err != nil {
		return err
	}
	m.use(k)
	return os.WriteFile(filepath.Join(m.ownSite, "cluster.yaml"), text, 0o600)
}

func (m *machine) ownAddress() (string, error) {
	if m.opts.Address != "" {
		return m.opts.Address, nil
	}
	addresses, err := host.Addresses()
	switch i := slices.IndexFunc(addresses, func(a host.Address) bool { return a.Default }); {
	case err != nil:
		return "", err
	case i >= 0 || len(addresses) == 1:
		return addresses[max(i, 0)].IP, nil
	case len(addresses) == 0:
		return "", errors.New("this host has no IPv4 address but loopback; give an interface one, even a dummy interface")
	}
	return "", fmt.Errorf("this host has several addresses and no default route; choose one of %s with --address", listAddresses(addresses))
}
