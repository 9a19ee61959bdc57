// Package state is what a node stores about itself, and the ways in which that changes. It is pure.
package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/membership"
	"github.com/kubeferry/kubeferry/pkg/node/internal/turns"
)

// format stays as it is while fields are only added that an older reader may
// pass over: the old agent and timers read this file until an upgrade replaces them.
const format = 1

// Parts names the bundle that each of a node's three parts comes from, by its
// root digest. They differ during an upgrade.
type Parts struct {
	Etcd         digest.Digest `json:"etcd,omitempty"`
	ControlPlane digest.Digest `json:"controlPlane,omitempty"`
	Node         digest.Digest `json:"node,omitempty"`
}

// State is what a node is meant to be. It is saved before the steps that act on it.
type State struct {
	Format int `json:"format"`
	// Installed is true once `up` has finished.
	Installed bool `json:"installed"`

	Parts
	// Target is the bundle of an unfinished upgrade, and Previous the one from before the last upgrade.
	Target   digest.Digest `json:"target,omitempty"`
	Previous digest.Digest `json:"previous,omitempty"`
	// Fallback is what the parts were before the upgrade's task in hand.
	Fallback Parts `json:"fallback,omitzero"`
	// Apps are the application-only bundles, by name.
	Apps map[string]digest.Digest `json:"apps,omitempty"`
	// OnUse names those whose images are left to be pulled on first use.
	OnUse []string `json:"onUse,omitempty"`
	// Offered is a bundle that a control plane keeps for the cluster's latest order, whether or not it runs it.
	Offered digest.Digest `json:"offered,omitempty"`
	// Unloaded are the names of those that it once had. A repeated `unload` is no error, and a mistyped one is.
	Unloaded []string `json:"unloaded,omitempty"`
	// Pinned are the IDs of images that may still be pinned.
	Pinned []string `json:"pinned,omitempty"`
	Waived []string `json:"waived,omitempty"`
	// WithoutPackages are the releases whose OS packages were left out under a waiver.
	WithoutPackages []digest.Digest `json:"withoutPackages,omitempty"`

	// Members is the cluster's list as this node last saw it.
	Members membership.Members `json:"members,omitzero"`
	// Following is true until the node's files agree with Members.
	Following bool `json:"following,omitempty"`
	// Readmitted is the revision of a removal of this node's name that came before its install.
	Readmitted int          `json:"readmitted,omitempty"`
	Report     turns.Report `json:"report"`

	// Trying is the generation of a kit that is being applied, and is not yet the node's own.
	Trying int `json:"trying,omitempty"`
	// Unproven are the components that were restarted, and have not been healthy since.
	Unproven []string `json:"unproven,omitempty"`

	// Pods are the static pods that kubeadm made of the input with the digest PodsInput.
	Pods      map[string]string `json:"pods,omitempty"`
	PodsInput string            `json:"podsInput,omitempty"`

	Member Member        `json:"member,omitzero"`
	Events config.Events `json:"events,omitzero"`
	// Restored identifies the backup and label that etcd's data was last restored from.
	Restored string `json:"restored,omitempty"`
}

// Member is a server's standing in etcd.
type Member struct {
	// Cluster is the ID of the etcd cluster that it belongs to, and Former that of the one before.
	Cluster string `json:"cluster,omitempty"`
	Former  string `json:"former,omitempty"`
	// Joining is true from the first start on empty data until it is a voter.
	Joining bool `json:"joining,omitempty"`
	// Vote is its promise in the election for Purpose.
	Vote    etcd.Ballot `json:"vote,omitzero"`
	Purpose string      `json:"purpose,omitempty"`
	// Origin is set from when rebuilt data is ready until the new cluster has it on record.
	Origin *Origin `json:"origin,omitempty"`
}

// Origin says how an etcd cluster came from an earlier one.
type Origin struct {
	// Restored is as in State. It is empty for a recovery.
	Restored string `json:"restored,omitempty"`
	// Cluster and Replaces are the IDs of the new cluster and the old.
	Cluster  string `json:"cluster,omitempty"`
	Replaces string `json:"replaces,omitempty"`
	// Former is the ID of the cluster that the old one had replaced in its turn.
	Former string `json:"former,omitempty"`
}

// ErrDamaged says that a file cannot be understood.
var ErrDamaged = errors.New("it is damaged")

// Decode reads a stored state.
func Decode(data []byte) (State, error) {
	var s State
	err := json.Unmarshal(data, &s)
	if s.Format > format {
		return State{}, fmt.Errorf("its state format %d needs a newer nodeinstall; this one reads %d", s.Format, format)
	}
	malformed := func(root digest.Digest) bool { return !blob.Valid(root) }
	if err != nil || s.Format != format || slices.ContainsFunc(s.Stored(), malformed) {
		return State{}, ErrDamaged
	}
	return s, nil
}

// Encode returns the state as it is stored.
func (s *State) Encode() ([]byte, error) {
	stored := *s
	stored.Format = format
	return json.MarshalIndent(stored, "", "  ")
}

// AppRoots lists the application-only bundles in the order of their names.
func (s *State) AppRoots() []digest.Digest {
	var roots []digest.Digest
	for _, name := range slices.Sorted(maps.Keys(s.Apps)) {
		roots = append(roots, s.Apps[name])
	}
	return roots
}

// InUse lists the bundles that the node needs now. Where two name one image, the earlier wins.
func (s *State) InUse() []digest.Digest {
	return distinct(append([]digest.Digest{s.Target, s.Node, s.ControlPlane, s.Etcd}, s.AppRoots()...))
}

// Kept lists the bundles that the node needs now or may go back to.
func (s *State) Kept() []digest.Digest {
	return distinct(append(s.InUse(), s.Previous, s.Fallback.Etcd, s.Fallback.ControlPlane, s.Fallback.Node))
}

// Stored lists the bundles whose blobs the node keeps.
func (s *State) Stored() []digest.Digest { return distinct(append(s.Kept(), s.Offered)) }

func distinct(all []digest.Digest) []digest.Digest {
	var roots []digest.Digest
	for _, root := range all {
		if root != "" && !slices.Contains(roots, root) {
			roots = append(roots, root)
		}
	}
	return roots
}

// Removed reports whether the cluster has taken this node out since its install.
func (s *State) Removed(name string) bool {
	at := s.Members.RemovedAt(name)
	return s.Installed && at > 0 && at != s.Readmitted
}

// WasMember reports whether the node has held etcd's data, and so must never start an empty cluster.
func (s *State) WasMember() bool { return s.Installed || s.Member.Cluster != "" }
