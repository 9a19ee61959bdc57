package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

const (
	recordFormat = 1
	configMaps   = "/api/v1/namespaces/kube-system/configmaps"
	recordName   = "kubeferry"
	recordKey    = "cluster.json"
)

// members is the list of control planes and etcd nodes.
type members struct {
	// Generation is that of the kit it came from, and Revision counts changes since.
	Generation int            `json:"generation"`
	Revision   int            `json:"revision"`
	Servers    []cluster.Node `json:"servers"`
}

func membersOf(k *kit.Kit) members {
	return members{Generation: k.Site.Generation, Servers: k.Cluster.With(cluster.Etcd, cluster.ControlPlane)}
}

func (m members) newerThan(other members) bool {
	return slices.Compare([]int{m.Generation, m.Revision}, []int{other.Generation, other.Revision}) > 0
}

func named(name string) func(cluster.Node) bool {
	return func(n cluster.Node) bool { return n.Name == name }
}

// over returns a kit's cluster, with these members if they are newer.
func (m members) over(k *kit.Kit) *cluster.Cluster {
	if !m.newerThan(membersOf(k)) {
		return k.Cluster
	}
	c := *k.Cluster
	c.Nodes = slices.Clone(m.Servers)
	for _, n := range k.Cluster.Nodes {
		if !n.Has(cluster.Etcd, cluster.ControlPlane) && !slices.ContainsFunc(m.Servers, named(n.Name)) {
			c.Nodes = append(c.Nodes, n)
		}
	}
	return &c
}

// running is the release that a cluster's own objects come from.
type running struct {
	Name       string        `json:"name"`
	Kubernetes string        `json:"kubernetes"`
	Digest     digest.Digest `json:"digest"`
	// Core identifies the core images, which every node must share.
	Core string `json:"core"`
}

// record is what the control planes tell every node, in a ConfigMap.
type record struct {
	Format  int     `json:"format"`
	Members members `json:"members"`
	Release running `json:"release"`
	// Superseded keeps a node that still has an older bundle from bringing it back.
	Superseded []digest.Digest `json:"superseded,omitempty"`
	// Addons are the digests of those that were applied and came up, by name.
	Addons  map[string]digest.Digest `json:"addons,omitempty"`
	Rollout progress                 `json:"rollout,omitzero"`
}

var errNoRecord = errors.New("no control plane has finished starting")

func getRecord(ctx context.Context, api *kube.Client) (r record, stored corev1.ConfigMap, err error) {
	if err = api.Get(ctx, configMaps+"/"+recordName, &stored); apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return r, stored, errNoRecord
	} else if err != nil {
		return r, stored, err
	}
	if err = json.Unmarshal([]byte(stored.Data[recordKey]), &r); r.Format > recordFormat {
		err = fmt.Errorf("the cluster's record format %d needs a newer nodeinstall; this one reads %d", r.Format, recordFormat)
	}
	return r, stored, err
}

func readRecord(ctx context.Context, api *kube.Client) (record, error) {
	r, _, err := getRecord(ctx, api)
	return r, err
}

// amend changes the record, unless another node did so first. In a dry run it
// only reports, as an error, that there is something to change.
func amend(ctx context.Context, api *kube.Client, dry bool, change func(*record) error) error {
	r, stored, err := getRecord(ctx, api)
	absent := errors.Is(err, errNoRecord)
	if err != nil && !absent {
		return err
	}
	if err := change(&r); err != nil {
		return err
	}
	r.Format = recordFormat
	data, err := json.Marshal(r)
	switch {
	case err != nil || string(data) == stored.Data[recordKey]:
		return err
	case dry:
		return errors.New("the cluster's record is out of date")
	}
	stored.Name, stored.Data = recordName, map[string]string{recordKey: string(data)}
	if absent {
		return api.Create(ctx, configMaps, stored)
	}
	return api.Update(ctx, configMaps+"/"+recordName, stored)
}

// offer is what a control plane brings to the record.
type offer struct {
	self    cluster.Node
	members members
	release running
	// previous is the release that the node had before, and upgrade lets core images change.
	previous digest.Digest
	upgrade  bool
}

// into takes from the offer only what is newer than the record.
func (o offer) into(r *record) error {
	switch listed := slices.ContainsFunc(r.Members.Servers, named(o.self.Name)); {
	case o.members.newerThan(r.Members):
		r.Members = o.members
	case !listed && o.members.Generation < r.Members.Generation:
		return fmt.Errorf("%s is not in the cluster's newer cluster file; add it there, rerun `site create`, and use the new kit", o.self.Name)
	case !listed:
		r.Members.Servers, r.Members.Revision = append(r.Members.Servers, o.self), r.Members.Revision+1
	}
	fresh := r.Release.Digest == o.previous || !slices.Contains(r.Superseded, o.release.Digest)
	switch {
	case r.Release.Digest == "":
		r.Release = o.release
	case r.Release != o.release && (o.upgrade || r.Release.Core == o.release.Core && fresh):
		r.Superseded, r.Release = append(r.Superseded, r.Release.Digest), o.release
	}
	return nil
}
