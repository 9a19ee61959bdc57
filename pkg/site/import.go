package site

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/site/inventory"
	"github.com/kubeferry/kubeferry/internal/strictyaml"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// Import returns a cluster file for a Kubespray inventory, and notes on what it
// left out. The path is a file or a folder, and its group_vars and host_vars are
// read too. If the result is not a valid cluster, it returns it with the error.
func Import(path, name string) (text []byte, notes []string, err error) {
	inv, err := inventory.Load(path)
	if err != nil {
		return nil, nil, err
	}
	im := importer{
		c:     cluster.Cluster{APIVersion: strictyaml.APIVersion, Kind: "Cluster", Name: name},
		notes: inv.Notes,
		used:  map[string]bool{},
	}
	im.nodes(inv)
	if len(im.c.Nodes) == 0 {
		return nil, im.notes, fmt.Errorf("%s has no host in the groups etcd, kube_control_plane or kube_node; are they commented out?", path)
	}
	im.settings()
	im.noteUnused()
	if text, err = im.c.Marshal(); err != nil {
		return nil, im.notes, err
	}
	if _, err := cluster.Parse("the imported cluster", text); err != nil {
		return text, im.notes, fmt.Errorf("%w\nfix these in the output before you use it", err)
	}
	return text, im.notes, nil
}

type importer struct {
	c     cluster.Cluster
	hosts []importedHost
	notes []string
	// used has the variables that were imported, or that have a note of their own.
	used map[string]bool
}

// importedHost is a host that became a node.
type importedHost struct {
	name  string
	roles []cluster.Role
	vars  inventory.Vars
}

func (im *importer) notef(format string, args ...any) {
	im.notes = append(im.notes, fmt.Sprintf(format, args...))
}

func (im *importer) nodes(inv *inventory.Inventory) {
	members := map[cluster.Role]map[string]bool{
		cluster.Etcd:         inv.Members("etcd"),
		cluster.ControlPlane: inv.Members("kube_control_plane"),
		cluster.Worker:       inv.Members("kube_node"),
	}
	vars := inv.Resolved()
	for _, name := range inv.Hosts {
		roles := slices.DeleteFunc(cluster.Roles(), func(r cluster.Role) bool { return !members[r][name] })
		if len(roles) == 0 {
			im.notef("left out the host %s, which is in none of etcd, kube_control_plane and kube_node", name)
			continue
		}
		h := importedHost{name, roles, vars[name]}
		n := cluster.Node{Name: strings.ToLower(name), Roles: roles, Address: im.address(h)}
		if n.Has(cluster.ControlPlane, cluster.Worker) {
			n.Labels, _ = hostValue[map[string]string](im, h, "node_labels", "labels")
			n.Taints, _ = hostValue[[]string](im, h, "node_taints", "taints")
		}
		im.hosts = append(im.hosts, h)
		im.c.Nodes = append(im.c.Nodes, n)
	}
}

// hostValue reads the variable for a node's field. If its value cannot be known, a note says so.
func hostValue[T any](im *importer, h importedHost, name, field string) (_ T, known bool) {
	im.used[name] = true
	value, err := inventory.Get[T](h.vars, name)
	if err != nil {
		im.notef("left out %s's %s, because %v; set the node's %s by hand", h.name, name, err, field)
	}
	return value, err == nil
}

// address is empty if the variable that decides it cannot be read, since the next one would be a guess.
func (im *importer) address(h importedHost) string {
	for _, name := range []string{"access_ip", "ansible_host", "ansible_ssh_host"} {
		im.used[name] = true
	}
	ip, known := hostValue[string](im, h, "ip", "address")
	if known && ip == "" {
		ip, known = hostValue[string](im, h, "access_ip", "address")
	}
	if !known {
		return ""
	}
	if ip == "" {
		return im.sshAddress(h)
	}
	if access, _ := inventory.Get[string](h.vars, "access_ip"); access != "" && access != ip {
		im.notef("left out %s's access_ip %s: nodes must reach each other at their own addresses", h.name, access)
	}
	return ip
}

func (im *importer) sshAddress(h importedHost) string {
	name := "ansible_host"
	if !h.vars.Has(name) {
		name = "ansible_ssh_host"
	}
	ssh, known := hostValue[string](im, h, name, "address")
	ssh = cmp.Or(ssh, h.name)
	if _, err := netip.ParseAddr(ssh); err != nil || !known {
		return ""
	}
	im.notef("%s has no ip, so it gets its SSH address; check that the other nodes reach it there", h.name)
	return ssh
}

func (im *importer) noteUnused() {
	unused := map[string]bool{}
	for _, h := range im.hosts {
		for name := range h.vars {
			if !im.used[name] {
				unused[name] = true
			}
		}
	}
	if len(unused) > 0 {
		im.notef("left out the variables %s", strings.Join(slices.Sorted(maps.Keys(unused)), ", "))
	}
}
