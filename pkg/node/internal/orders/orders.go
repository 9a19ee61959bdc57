// Package orders is what a `cluster` command asks of the nodes, and whose turn it is. It is pure.
package orders

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// Format is that of the book, and of a node's two files.
const Format = 1

// CheckFormat refuses a later format by name.
func CheckFormat(what string, format int) error {
	if format > Format {
		return fmt.Errorf("format %d of %s needs a newer nodeinstall; this one reads %d", format, what, Format)
	}
	return nil
}

// Kind is the command that placed an order.
type Kind string

// The kinds.
const (
	Load    Kind = "load"
	Unload  Kind = "unload"
	Upgrade Kind = "upgrade"
	Abort   Kind = "upgrade --abort"
	Apply   Kind = "apply"
)

// Request is what the user asked for.
type Request struct {
	Kind Kind `json:"kind"`
	// Name is the bundle's, and Bundle its root.
	Name   string        `json:"name,omitempty"`
	Bundle digest.Digest `json:"bundle,omitempty"`
	// Release identifies the contents that an upgrade moves to, or gives up.
	Release digest.Digest `json:"release,omitempty"`
	// Kits, by node, and Values are handouts: secrets that control planes keep, and give only to their owners.
	Kits   map[string]digest.Digest `json:"kits,omitempty"`
	Values digest.Digest            `json:"values,omitempty"`
	// Generation is that of the kits.
	Generation int           `json:"generation,omitempty"`
	Waive      []string      `json:"waive,omitempty"`
	Purge      bool          `json:"purge,omitempty"`
	NoHooks    bool          `json:"noHooks,omitempty"`
	OnUse      bool          `json:"onUse,omitempty"`
	Timeout    time.Duration `json:"timeout,omitempty"`
}

// ValuesOwner owns the handout of values. No node can have this name.
const ValuesOwner = "_values"

// Subject is what an order is about. A later order about the same takes its place.
func (r Request) Subject() string {
	switch r.Kind {
	case Load, Unload:
		return "application " + r.Name
	case Upgrade, Abort:
		return "kubernetes"
	case Apply:
	}
	return "kits"
}

// IsUpgrade is true for an upgrade's abort too.
func (r Request) IsUpgrade() bool { return r.Kind == Upgrade || r.Kind == Abort }

func (r Request) String() string {
	if r.Kind == Apply || r.Kind == Abort {
		return "cluster " + string(r.Kind)
	}
	return "cluster " + string(r.Kind) + " " + r.Name
}

// Handouts lists the request's, by their owners.
func (r Request) Handouts() map[string]digest.Digest {
	all := map[string]digest.Digest{}
	maps.Copy(all, r.Kits)
	if r.Values != "" {
		all[ValuesOwner] = r.Values
	}
	return all
}

// Same reports whether a command repeats another. A different timeout alone does not make a new one.
func (r Request) Same(other Request) bool {
	r.Timeout = other.Timeout
	return reflect.DeepEqual(r, other)
}

// Task is a node's part in an order.
type Task string

// The tasks.
const (
	// Copy has a control plane keep the bundle and the handouts, so that the order outlives the one that placed it.
	Copy Task = "copy"
	// Lead has one control plane change the add-ons in the cluster, and then itself.
	Lead Task = "lead"
	// Follow has a node change itself alone.
	Follow Task = "follow"
	// Settle has a node finish or undo a restart whose order has ended. The node gives it to itself.
	Settle Task = "settle"
)

// State is how an order stands.
type State string

// The states. Nodes that were away catch up on an order that is done, and on none that has failed.
const (
	Running State = "running"
	Done    State = "done"
	Failed  State = "failed"
)

// Order is a request on its way through the nodes.
type Order struct {
	// ID is never used again, even after a restore.
	ID string `json:"id"`
	Request
	State State `json:"state"`
	// Nodes are those that the cluster had when it was placed.
	Nodes []cluster.Node `json:"nodes,omitempty"`
	// Wave counts those that are over. A node that returns later does not open one again.
	Wave uint8 `json:"wave,omitempty"`
	// Turns are the tasks that may be done now, and Did each node's latest.
	Turns map[string]Task `json:"turns,omitempty"`
	Did   map[string]Task `json:"did,omitempty"`
	// Failures are by node.
	Failures  map[string]string `json:"failures,omitempty"`
	Cancelled bool              `json:"cancelled,omitempty"`
}

// Finished reports whether a node has done all of its part.
func (o Order) Finished(node string) bool { return o.Did[node] == Lead || o.Did[node] == Follow }

// Book holds the latest order about each subject, the oldest first. Only the last can be running.
// An application's or the kits' order that is done stays until a later one is, for nodes that are still away.
type Book struct {
	Format int `json:"format"`
	// Cluster is the ID of the etcd cluster that it was written in. A book that comes out of a backup is void.
	Cluster string `json:"cluster"`
	// Revision counts the changes that give a node something to do, or take it away.
	Revision int     `json:"revision"`
	Orders   []Order `json:"orders"`
}

// Mark changes with the revision. It is empty until the first order.
func (b Book) Mark() string {
	if b.Revision == 0 {
		return ""
	}
	return fmt.Sprintf("%s-%d", b.Cluster, b.Revision)
}

// isLater compares the IDs of two orders. Those of different etcd clusters have no order.
func isLater(id, other string) bool {
	cluster, revision, _ := strings.Cut(id, "-")
	otherCluster, otherRevision, _ := strings.Cut(other, "-")
	mine, _ := strconv.Atoi(revision)
	theirs, _ := strconv.Atoi(otherRevision)
	return cluster == otherCluster && mine > theirs
}

// Latest returns the last order. Its ID is empty if there is none.
func (b Book) Latest() Order {
	if len(b.Orders) == 0 {
		return Order{}
	}
	return b.Orders[len(b.Orders)-1]
}

// About returns the latest order about a subject. Its ID is empty if there is none.
func (b Book) About(subject string) Order {
	for _, o := range slices.Backward(b.Orders) {
		if o.Subject() == subject {
			return o
		}
	}
	return Order{}
}

// ErrBusy says that another order is running.
var ErrBusy = errors.New("is still under way")

// Admits says why a request cannot be placed now. An abort takes the place of a running upgrade.
func (b Book) Admits(r Request) error {
	if latest := b.Latest(); latest.State == Running && !latest.Same(r) && (r.Kind != Abort || latest.Kind != Upgrade) {
		return fmt.Errorf("`%s` %w", latest.Request, ErrBusy)
	}
	return nil
}

// Place adds an order for a request that the book admits, unless the same is running already.
func (b Book) Place(r Request, nodes []cluster.Node) Book {
	if latest := b.Latest(); latest.State == Running && latest.Same(r) {
		return b
	}
	b = b.Cancel()
	b.Revision++
	b.Orders = slices.DeleteFunc(slices.Clone(b.Orders), func(o Order) bool {
		return o.Subject() == r.Subject() && (o.State != Done || o.IsUpgrade())
	})
	for i, earlier := range b.Orders { // All that is left to do for them is to catch up.
		b.Orders[i] = Order{ID: earlier.ID, Request: earlier.Request, State: earlier.State}
	}
	b.Orders = append(b.Orders, Order{ID: b.Mark(), Request: r, State: Running, Nodes: nodes})
	return b
}

// Cancel ends the running order, if there is one.
func (b Book) Cancel() Book {
	cancelled := b.Latest()
	cancelled.State = Failed
	cancelled.Cancelled = true
	return b.Amend(cancelled)
}

// Withdraw drops the order about a subject that nodes would catch up on.
func (b Book) Withdraw(subject string) Book {
	isDone := func(o Order) bool { return o.Subject() == subject && o.State == Done }
	kept := slices.DeleteFunc(slices.Clone(b.Orders), isDone)
	if len(kept) < len(b.Orders) {
		b.Orders = kept
		b.Revision++
	}
	return b
}

// Amend replaces the running order. One that has ended lets go of the secrets that no node will need.
func (b Book) Amend(o Order) Book {
	before := b.Latest()
	if before.ID != o.ID || before.State != Running {
		return b
	}
	if o.State != Running {
		o.Turns = nil
		o.Values = ""
		o.Kits = maps.Clone(o.Kits)
		maps.DeleteFunc(o.Kits, func(node string, _ digest.Digest) bool { return o.State == Failed || o.Finished(node) })
	}
	if o.State != before.State || !maps.Equal(o.Turns, before.Turns) {
		b.Revision++
	}
	if o.State == Done {
		b = b.Withdraw(o.Subject())
	}
	b.Orders = append(slices.Clone(b.Orders[:len(b.Orders)-1]), o)
	return b
}
