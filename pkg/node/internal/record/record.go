// Package record is what a cluster stores about itself: a ConfigMap that every
// Kubernetes node reads, keys in etcd that every server reads, and the nodes' reports.
package record

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/membership"
)

const (
	format  = 1
	name    = "kubeferry"
	dataKey = "cluster.json"
)

// Release is the one that a cluster's own objects come from.
type Release struct {
	Name       string        `json:"name"`
	Kubernetes string        `json:"kubernetes"`
	Digest     digest.Digest `json:"digest"`
	// Core identifies the core images, and Programs the versions of the core programs. Every node must share both.
	Core     string `json:"core"`
	Programs string `json:"programs,omitempty"`
}

// ReleaseOf describes one of a node's bundles.
func ReleaseOf(set *bundles.Set, root digest.Digest) Release {
	c := set.Contents(root)
	images := []string{c.Kubernetes}
	for _, image := range c.Images {
		if image.Component != "" {
			images = append(images, image.Name()+image.Root.Digest.String())
		}
	}
	var programs []string
	for _, f := range c.Files {
		if f.Core && f.Name != catalog.Installer {
			programs = append(programs, f.Name+" "+f.Version)
		}
	}
	slices.Sort(programs) // They are listed once for each platform.
	return Release{
		Name:       c.Name,
		Kubernetes: c.Kubernetes,
		Digest:     set.Release(root),
		Core:       config.Digest(images...),
		Programs:   config.Digest(slices.Compact(programs)...),
	}
}

func (r Release) sameCore(other Release) bool {
	return r.Core == other.Core && (r.Programs == other.Programs || r.Programs == "")
}

// Admits refuses a new node whose core components are not the cluster's.
func (r Release) Admits(newcomer Release) error {
	if r.Core == "" || r.sameCore(newcomer) {
		return nil
	}
	return step.Advise(
		fmt.Errorf("the cluster runs another bundle: %s (Kubernetes %s, %.19s), "+
			"and this node was given %s (Kubernetes %s, %.19s)",
			r.Name, r.Kubernetes, r.Digest, newcomer.Name, newcomer.Kubernetes, newcomer.Digest),
		"run `nodeinstall reset` here, then `nodeinstall up BUNDLE --kit KITS` with the cluster's bundle")
}

// Progress is where an upgrade stands, for the nodes that cannot read the reports.
type Progress struct {
	Target  string `json:"target"`
	Waiting string `json:"waiting,omitempty"`
	Failed  string `json:"failed,omitempty"`
}

// Record is what the control planes tell every node, in the ConfigMap.
type Record struct {
	Format  int                `json:"format"`
	Members membership.Members `json:"members"`
	Release Release            `json:"release"`
	// Superseded keeps a node that still has an older bundle from bringing it back.
	Superseded []digest.Digest `json:"superseded,omitempty"`
	// Addons are the digests of those that were applied and came up, by name.
	Addons  map[string]digest.Digest `json:"addons,omitempty"`
	Rollout Progress                 `json:"rollout,omitzero"`
	// Settings is the generation of the kit that the cluster's objects come from.
	Settings int `json:"settings,omitempty"`
	// Restored is the ID of the last restored etcd cluster that the record was corrected for.
	Restored string `json:"restored,omitempty"`
	// Orders changes when workers should ask a control plane for their assignments. It is empty until the first.
	Orders string `json:"orders,omitempty"`
	// Tokens changes when nodes should look whether their pods need new tokens. It is empty until a key rotation.
	Tokens string `json:"tokens,omitempty"`
}

// HasNewestConfig reports whether a control plane with this kit and release may change the cluster's objects.
func (r Record) HasNewestConfig(generation int, release digest.Digest) bool {
	return generation >= cmp.Or(r.Settings, r.Members.Generation) && r.Release.Digest == release
}

// ErrNone says that the cluster has no record yet.
var ErrNone = errors.New("no control plane has finished starting")

// Decode reads a stored record.
func Decode(data []byte) (Record, error) {
	var r Record
	err := json.Unmarshal(data, &r)
	if r.Format > format {
		return Record{}, step.Fatal(fmt.Errorf(
			"the cluster's record format %d needs a newer nodeinstall; this one reads %d", r.Format, format))
	}
	if err != nil { // A control plane writes a damaged one anew.
		return Record{}, ErrNone
	}
	return r, nil
}

func get(ctx context.Context, api kube.API) (Record, corev1.ConfigMap, error) {
	stored, err := api.ConfigMap(ctx, name)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return Record{}, stored, ErrNone
	}
	if err != nil {
		return Record{}, stored, err
	}
	r, err := Decode([]byte(stored.Data[dataKey]))
	return r, stored, err
}

// Read returns the record.
func Read(ctx context.Context, api kube.API) (Record, error) {
	r, _, err := get(ctx, api)
	return r, err
}

// Watch returns a channel that is closed when the record changes, or the watch ends.
func Watch(ctx context.Context, api kube.API) (<-chan struct{}, error) {
	return api.WatchConfigMap(ctx, name)
}

var errOutOfDate = errors.New("the cluster's record is out of date")

// Amend changes the record, unless another node did so first. With dry, it only reports that it would.
func Amend(ctx context.Context, api kube.API, dry bool, change func(*Record) error) error {
	r, stored, err := get(ctx, api)
	if err != nil && !errors.Is(err, ErrNone) {
		return step.Unknown(err)
	}
	if err := change(&r); err != nil {
		return err
	}
	r.Format = format
	data, err := json.Marshal(r)
	switch {
	case err != nil || string(data) == stored.Data[dataKey]:
		return err
	case dry:
		return errOutOfDate
	}
	stored.Name = name
	stored.Data = map[string]string{dataKey: string(data)}
	return api.SaveConfigMap(ctx, stored)
}

// Offer is what a control plane brings to the record.
type Offer struct {
	Release Release
	// Previous is the release that the node had before, and Upgrade lets core components change.
	Previous digest.Digest
	Upgrade  bool
	Settings int
	// Restored is the ID of the etcd cluster, if it was restored from a backup.
	Restored string
}

// Outdates reports whether the record came out of a backup, and no control plane has corrected it yet.
func (o Offer) Outdates(r Record) bool { return o.Restored != "" && r.Restored != o.Restored }

// Into takes from the offer only what is newer than the record.
func (o Offer) Into(r *Record) {
	r.Settings = max(cmp.Or(r.Settings, r.Members.Generation), o.Settings)
	if r.Release.Digest == "" { // There are no objects yet, even if an etcd node has a newer kit.
		r.Settings = o.Settings
	}
	if o.Outdates(*r) { // The nodes may have been upgraded, or reinstalled, since the backup.
		r.Restored = o.Restored
		r.Settings = o.Settings
		r.Rollout = Progress{}
		o.Upgrade = true
	}
	fresh := r.Release.Digest == o.Previous || !slices.Contains(r.Superseded, o.Release.Digest)
	switch {
	case r.Release.Digest == "" || r.Release.Digest == o.Release.Digest:
		r.Release = o.Release
	case o.Upgrade || r.Release.sameCore(o.Release) && fresh:
		r.Superseded = append(r.Superseded, r.Release.Digest)
		r.Release = o.Release
	}
}
