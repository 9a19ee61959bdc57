package cluster

import (
	"fmt"

	"github.com/kubeferry/kubeferry/internal/strictyaml"
	"github.com/kubeferry/kubeferry/pkg/cluster/internal/patchcheck"
)

// CheckPatches compares the config sections and the pod patches with the types
// of the programs that read them. Load does this too, and gives lines.
func (c *Cluster) CheckPatches() error {
	doc := strictyaml.NewDocument("cluster " + c.Name)
	c.validatePatches(doc)
	return doc.Err()
}

func (c *Cluster) validatePatches(doc *strictyaml.Document) {
	patchcheck.Kubelet(doc, "kubelet.config", c.Kubelet.Config)
	patchcheck.KubeProxy(doc, "kubeProxy.config", c.KubeProxy.Config)
	patchcheck.Containerd(doc, "containerd.config", c.Containerd.Config)
	patchcheck.Kubeadm(doc, "kubeadm.config", c.Kubeadm.Config)
	for i, n := range c.Nodes {
		patchcheck.Kubelet(doc, fmt.Sprintf("nodes[%d].kubelet.config", i), n.Kubelet.Config)
		patchcheck.Containerd(doc, fmt.Sprintf("nodes[%d].containerd.config", i), n.Containerd.Config)
	}
	for i, p := range c.Kubeadm.Patches {
		patchcheck.Pod(doc, fmt.Sprintf("kubeadm.patches[%d].patch", i), p.Patch)
	}
}
