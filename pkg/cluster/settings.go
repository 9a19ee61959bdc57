package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

var flagPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// The flags that kubeferry sets itself.
var (
	kubeletOwned    = []string{"root-dir", "config", "kubeconfig", "hostname-override", "node-ip", "cert-dir"}
	containerdOwned = []string{"root", "config", "address"}
)

// HasSettings reports whether the node has kubelet or containerd settings of its own.
func (n Node) HasSettings() bool {
	return len(n.Kubelet.ExtraArgs)+len(n.Kubelet.Config)+len(n.Containerd.ExtraArgs)+len(n.Containerd.Config) > 0
}

// WithoutSettings returns nodes as the others may know them. A node's own settings may hold a password.
func WithoutSettings(nodes []Node) []Node {
	bare := slices.Clone(nodes)
	for i := range bare {
		bare[i].Kubelet = NodeSettings{}
		bare[i].Containerd = NodeSettings{}
	}
	return bare
}

func (c *Cluster) validateSettings(doc *strictyaml.Document) {
	strictyaml.OneOf(doc, "kubeProxy.mode", "mode", &c.KubeProxy.Mode, "iptables", "nftables")
	for i := range c.Kubeadm.Patches {
		p, field := &c.Kubeadm.Patches[i], fmt.Sprintf("kubeadm.patches[%d]", i)
		if p.Target == "" || len(p.Patch) == 0 {
			doc.Addf(field, "needs a target and a patch")
		}
		strictyaml.OneOf(doc, field+".target", "target", &p.Target, "kube-apiserver", "kube-controller-manager", "kube-scheduler")
	}
	checkArgs(doc, "api", c.API.ExtraArgs)
	checkArgs(doc, "controllerManager", c.ControllerManager.ExtraArgs)
	checkArgs(doc, "scheduler", c.Scheduler.ExtraArgs)
	checkArgs(doc, "kubeProxy", c.KubeProxy.ExtraArgs)
	checkArgs(doc, "kubelet", c.Kubelet.ExtraArgs, kubeletOwned...)
	checkArgs(doc, "containerd", c.Containerd.ExtraArgs, containerdOwned...)
	for i, n := range c.Nodes {
		field := fmt.Sprintf("nodes[%d]", i)
		checkArgs(doc, field+".kubelet", n.Kubelet.ExtraArgs, kubeletOwned...)
		checkArgs(doc, field+".containerd", n.Containerd.ExtraArgs, containerdOwned...)
		if n.HasSettings() && slices.Equal(n.Roles, []Role{Etcd}) {
			doc.Addf(field, "a node with only the role etcd runs no kubelet and no containerd")
		}
	}
	checkArgs(doc, "etcd", c.Etcd.ExtraArgs, "data-dir", "name", "config-file", "initial-cluster", "initial-cluster-state", "initial-cluster-token")
	c.checkDataDirs(doc)
	if files := c.Containerd.OpenFiles; files != 0 && (files < 1024 || files > 1<<30) {
		doc.Addf("containerd.openFiles", "must be between 1024 and %d", 1<<30)
	}
}

// checkArgs refuses the owned flags, since reset and repair rely on their values.
func checkArgs(doc *strictyaml.Document, section string, args Args, owned ...string) {
	for _, name := range slices.Sorted(maps.Keys(args)) {
		field := section + ".extraArgs." + name
		switch {
		case !flagPattern.MatchString(name):
			doc.Addf(field, "%q is not a flag's name; write it without dashes in front, as name: value", name)
		case slices.Contains(owned, name):
			doc.Addf(field, "kubeferry sets this flag itself")
		case strings.ContainsFunc(args[name], unicode.IsControl):
			doc.Addf(field, "the value must be one line of text")
		}
	}
}

// checkDataDirs guards folders that reset will empty or move.
func (c *Cluster) checkDataDirs(doc *strictyaml.Document) {
	taken := []string{"/var/lib/kubeferry", c.Etcd.Backups.Dir, "/var/log", "/etc", "/usr", "/opt/cni", "/run", "/proc", "/sys", "/dev", "/boot", "/tmp"}
	for _, d := range []struct {
		name string
		dir  *string
	}{{"etcd", &c.Etcd.DataDir}, {"containerd", &c.Containerd.DataDir}, {"kubelet", &c.Kubelet.DataDir}} {
		dir, field := path.Clean(cmp.Or(*d.dir, "/var/lib/"+d.name)), d.name+".dataDir"
		*d.dir = dir
		if !path.IsAbs(dir) || dir == "/" || strings.ContainsFunc(dir, unicode.IsControl) {
			doc.Addf(field, "%q is not the absolute path of a folder", dir)
			continue
		}
		for _, other := range taken {
			if strings.HasPrefix(dir+"/", other+"/") || strings.HasPrefix(other, dir+"/") {
				doc.Addf(field, "%s overlaps %s; give %s a folder of its own", dir, other, d.name)
				break
			}
		}
		taken = append(taken, dir)
	}
}
