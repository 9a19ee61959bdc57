package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/site"
	"github.com/kubeferry/kubeferry/test/lab"
	"github.com/kubeferry/kubeferry/test/rig"
)

// maxWorkers keeps a rehearsal within a desk machine. Workers with labels or taints unlike the others' always stay.
const maxWorkers = 2

type rehearsal struct{ plane string }

func (r *rehearsal) prepare(ctx context.Context, desk rig.Desk, source, clusterFile string) (lab.Options, error) {
	opts := lab.Options{Name: "rehearsal"}
	c, err := cluster.Load(clusterFile)
	if err != nil {
		return opts, err
	}
	b, err := archive.Open(ctx, source, archive.Network{})
	if err != nil {
		return opts, err
	}
	for _, problem := range site.CheckBundle(c, b, "linux/"+runtime.GOARCH) {
		err = errors.Join(err, errors.New(problem))
	}
	if err := errors.Join(err, adapt(c)); err != nil {
		return opts, err
	}
	for _, n := range c.Nodes {
		opts.Hosts = append(opts.Hosts, n.Name)
	}
	r.plane = c.With(cluster.ControlPlane)[0].Name
	text, err := c.Marshal()
	if err == nil {
		err = atomicfile.Fill(filepath.Join(desk.Dir, "k8s.tar"), 0o644, func(w io.Writer) error {
			return b.Stream(ctx, w, func(archive.Blob) bool { return true })
		})
	}
	if err == nil {
		err = desk.Site(ctx, string(text))
	}
	if err == nil {
		_, err = desk.Run(ctx, fmt.Sprintf("tar -xOf k8s.tar nodeinstall-%s >nodeinstall 2>/dev/null || tar -xf k8s.tar nodeinstall; chmod 755 nodeinstall", runtime.GOARCH))
	}
	return opts, err
}

// adapt changes only what cannot hold on lab hosts.
func adapt(c *cluster.Cluster) error {
	seen := map[string]int{}
	total := len(c.Nodes)
	c.Nodes = slices.DeleteFunc(c.Nodes, func(n cluster.Node) bool {
		kind := fmt.Sprint(n.Roles, n.Labels, n.Taints)
		seen[kind]++
		return !n.Has(cluster.Etcd, cluster.ControlPlane) && seen[kind] > maxWorkers
	})
	fmt.Printf("== Rehearsing %d of the %d nodes, with the lab's addresses, throwaway CAs and no site balancer\n", len(c.Nodes), total)
	for i := range c.Nodes {
		c.Nodes[i].Address = fmt.Sprintf("10.77.0.%d", 11+i)
	}
	c.API.Endpoint, c.Certificates.Authorities = "", cluster.Authorities{}
	c.Etcd.DataDir, c.Containerd.DataDir, c.Kubelet.DataDir = "", "", ""
	needs, err := cluster.Parse("the lab's settings", []byte(rig.ClusterFile("cp1")))
	if err != nil {
		return err
	}
	c.Preflight.Waive = append(c.Preflight.Waive, needs.Preflight.Waive...)
	return errors.Join(merge(&c.KubeProxy.Config, needs.KubeProxy.Config), merge(&c.Containerd.Config, needs.Containerd.Config))
}

func merge(into *cluster.Patch, more cluster.Patch) error {
	if *into == nil {
		*into = cluster.Patch{}
	}
	first, _ := json.Marshal(into) // Both came from YAML.
	second, _ := json.Marshal(more)
	both, err := jsonpatch.MergeMergePatches(first, second)
	if err != nil {
		return err
	}
	return json.Unmarshal(both, into)
}
