package site

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/site/inventory"
	"github.com/kubeferry/kubeferry/internal/strictyaml"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// Import returns a cluster file for a Kubespray inventory, and notes on what it
// left out. If the result is not a valid cluster, it returns it with the error.
func Import(path, name string) (text []byte, notes []string, err error) {
	data, err := strictyaml.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	inv, err := inventory.Parse(data)
	if err != nil {
		return nil, nil, fmt.Errorf("read %s: %w", path, err)
	}
	im := importer{c: cluster.Cluster{APIVersion: strictyaml.APIVersion, Kind: "Cluster", Name: name}}
	im.read(inv)
	if len(im.c.Nodes) == 0 {
		return nil, im.notes, fmt.Errorf("%s has no host in the groups etcd, kube_control_plane or kube_node; are they commented out?", path)
	}
	for _, dir := range []string{"group_vars", "host_vars"} {
		if _, err := os.Stat(filepath.Join(filepath.Dir(path), dir)); err == nil {
			im.notef("left out the folder %s; carry its networks and settings over by hand", dir)
		}
	}
	if text, err = im.c.Marshal(); err != nil {
		return nil, im.notes, err
	}
	if _, err := cluster.Parse("the imported cluster", text); err != nil {
		return text, im.notes, fmt.Errorf("%w\nmend these in the output before you use it", err)
	}
	return text, im.notes, nil
}

type importer struct {
	c     cluster.Cluster
	notes []string
}

func (im *importer) notef(format string, args ...any) {
	im.notes = append(im.notes, fmt.Sprintf(format, args...))
}

func (im *importer) read(inv *inventory.Inventory) {
	planes := inv.Members("kube_control_plane")
	maps.Copy(planes, inv.Members("kube_master"))
	members := map[cluster.Role]map[string]bool{cluster.Etcd: inv.Members("etcd"), cluster.ControlPlane: planes, cluster.Worker: inv.Members("kube_node")}
	vars := inv.Resolved("k8s_cluster", "kube_control_plane", "kube_master", "kube_node")
	unused := map[string]bool{}
	for _, host := range inv.Hosts {
		n := cluster.Node{Name: strings.ToLower(host), Roles: slices.DeleteFunc(cluster.Roles(), func(r cluster.Role) bool { return !members[r][host] })}
		if len(n.Roles) == 0 {
			im.notef("left out the host %s, which is in none of etcd, kube_control_plane and kube_node", host)
			continue
		}
		v := vars[host]
		n.Address = im.address(host, v)
		if n.Has(cluster.ControlPlane, cluster.Worker) {
			v.Take("node_labels", &n.Labels)
			v.Take("node_taints", &n.Taints)
		}
		im.settings(v)
		im.c.Nodes = append(im.c.Nodes, n)
		for name := range v {
			unused[name] = true
		}
	}
	if len(unused) > 0 {
		im.notef("left out the variables %s", strings.Join(slices.Sorted(maps.Keys(unused)), ", "))
	}
}

func (im *importer) address(host string, v inventory.Vars) string {
	var ip, access, ssh string
	v.Take("ip", &ip)
	v.Take("access_ip", &access)
	v.Take("ansible_ssh_host", &ssh)
	v.Take("ansible_host", &ssh)
	switch {
	case ip != "" && access != "" && access != ip:
		im.notef("left out %s's access_ip %s: nodes must reach each other at their own addresses", host, access)
	case ip == "" && access == "":
		if _, err := netip.ParseAddr(cmp.Or(ssh, host)); err != nil {
			return ""
		}
		im.notef("%s has no ip, so it gets its SSH address; check that the other nodes reach it there", host)
	}
	return cmp.Or(ip, access, ssh, host)
}

func (im *importer) settings(v inventory.Vars) {
	c := &im.c
	v.Take("kube_pods_subnet", &c.Network.Pods)
	v.Take("kube_service_addresses", &c.Network.Services)
	v.Take("cluster_name", &c.Network.Domain) // Kubespray's DNS domain defaults to it.
	v.Take("dns_domain", &c.Network.Domain)
	v.Take("upstream_dns_servers", &c.DNS.Upstreams)
	v.Take("supplementary_addresses_in_ssl_keys", &c.API.Names)
}
