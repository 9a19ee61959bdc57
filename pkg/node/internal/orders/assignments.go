package orders

import (
	"cmp"
	"slices"

	"github.com/opencontainers/go-digest"
)

// Assignment is what one node is told of an order.
type Assignment struct {
	ID string `json:"id"`
	Request
	Task Task `json:"task"`
	// Late is true once the order is done, so that the node only catches up.
	Late bool `json:"late,omitempty"`
}

// Assignments are a node's, the oldest first.
type Assignments struct {
	Format int          `json:"format"`
	List   []Assignment `json:"list"`
}

// For returns a node's assignments. Only a control plane learns of other nodes' handouts.
func (b Book) For(node string, controlPlane bool) Assignments {
	all := Assignments{Format: Format}
	for _, o := range b.Orders {
		a := Assignment{ID: o.ID, Request: o.Request, Task: cmp.Or(o.Turns[node], o.Turns[everyone])}
		// An upgrade is not done without every node.
		if o.State == Done && o.Kind != Upgrade && b.About(o.Subject()).State != Running {
			a.Task = Follow
			a.Late = true
		}
		if !controlPlane {
			a.Values = ""
			a.Kits = nil
			if own := o.Kits[node]; own != "" {
				a.Kits = map[string]digest.Digest{node: own}
			}
		}
		if a.Task != "" && (a.Kind != Apply || a.Task == Copy || a.Kits[node] != "") {
			all.List = append(all.List, a)
		}
	}
	return all
}

// Has reports whether an assignment still stands.
func (all Assignments) Has(a Assignment) bool {
	return slices.ContainsFunc(all.List, func(other Assignment) bool { return other.ID == a.ID && other.Task == a.Task })
}

// Outcome is how a node's task ended.
type Outcome struct {
	ID    string `json:"id"`
	Task  Task   `json:"task"`
	Error string `json:"error,omitempty"`
}

// Outcomes are a node's latest, by subject.
type Outcomes struct {
	Format int                `json:"format"`
	Latest map[string]Outcome `json:"latest"`
	// Unsettled is the request, if any, for which the node has begun to restart things, and not seen that through.
	Unsettled *Request `json:"unsettled,omitempty"`
}

// HasPassed reports whether the node has had a part in a later order about the same subject.
func (all Outcomes) HasPassed(id string, r Request) bool {
	return isLater(all.Latest[r.Subject()].ID, id)
}

// Pending lists the assignments that have not ended. A failure is an end: only a new order tries again.
func (all Assignments) Pending(outcomes Outcomes) []Assignment {
	pending := slices.DeleteFunc(slices.Clone(all.List), func(a Assignment) bool {
		last := outcomes.Latest[a.Subject()]
		ended := last.ID == a.ID && (last.Task != Copy || a.Task == Copy || last.Error != "")
		return ended || outcomes.HasPassed(a.ID, a.Request)
	})
	unsettled := outcomes.Unsettled
	resumes := func(a Assignment) bool { return a.Subject() == unsettled.Subject() && a.Task == Follow && !a.Late }
	if unsettled == nil || slices.ContainsFunc(pending, resumes) {
		return pending
	}
	return slices.Insert(pending, 0, Assignment{ID: string(Settle), Request: *unsettled, Task: Settle})
}

// Activity is what a node's job is doing.
type Activity struct {
	// Working is the ID of the order in hand, and Line the latest of its output.
	Working string `json:"working,omitempty"`
	Line    string `json:"line,omitempty"`
}

// Progress is what a node tells a control plane that asks.
type Progress struct {
	Outcomes
	Activity
	// Refuses is true if the node's kit has remote operations switched off.
	Refuses bool `json:"refuses,omitempty"`
}
