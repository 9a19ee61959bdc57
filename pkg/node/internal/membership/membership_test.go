package membership

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

// kitFor returns a kit of the first of some nodes. Those whose names start with w are workers.
func kitFor(generation int, names ...string) *kit.Kit {
	c := &cluster.Cluster{}
	for _, name := range names {
		n := cluster.Node{Name: name, Roles: []cluster.Role{cluster.Etcd, cluster.ControlPlane}}
		if strings.HasPrefix(name, "w") {
			n.Roles = []cluster.Role{cluster.Worker}
		}
		c.Nodes = append(c.Nodes, n)
	}
	return &kit.Kit{Site: kit.Site{Generation: generation}, Cluster: c, Node: c.Nodes[0]}
}

func file(generation int, names ...string) Members { return Of(kitFor(generation, names...)) }

func namesOf(nodes []cluster.Node) string {
	var names []string
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

// effect is all of a list but the order of its servers.
func effect(m Members) string {
	return fmt.Sprint(m.Generation, m.Revision, m.Removed, namesOf(m.Servers), "/", namesOf(m.Absent))
}

// history is all that any node may know after some changes, and what the last of them should leave.
type history struct {
	known   []Members
	current Members
	listed  []string
	removed map[string]bool
}

func drawHistory(t *rapid.T) history {
	names := rapid.SampledFrom([]string{"a", "b", "c", "d", "w1"})
	h := history{current: file(1, "a", "b"), listed: []string{"a", "b"}, removed: map[string]bool{}}
	h.known = []Members{h.current}
	for range rapid.IntRange(1, 12).Draw(t, "changes") {
		name := names.Draw(t, "node")
		switch rapid.SampledFrom([]string{"remove", "readmit", "edit"}).Draw(t, "change") {
		case "remove":
			h.current = h.current.Remove(name)
			h.removed[name] = true
		case "readmit":
			h.current = h.current.Readmit(name)
			h.removed[name] = false
		case "edit":
			h.listed = rapid.SliceOfNDistinct(names, 1, 5, rapid.ID).Draw(t, "listed")
			edited := file(h.current.Generation+1, h.listed...)
			h.known = append(h.known, edited)
			h.current = Merge(h.current, edited)
		}
		h.known = append(h.known, h.current)
	}
	return h
}

func TestTheServersAreThoseListedAndNotRemoved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := drawHistory(t)
		for _, name := range []string{"a", "b", "c", "d"} {
			expect.Equal(t, name+" is a server", slices.Contains(h.listed, name) && !h.removed[name], h.current.Lists(name))
		}
		expect.Equal(t, "w1 is removed", h.removed["w1"], h.current.RemovedAt("w1") > 0)
	})
}

func TestMergeHasOneEffectInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		known := rapid.SampledFrom(drawHistory(t).known)
		a, b, c := known.Draw(t, "a"), known.Draw(t, "b"), known.Draw(t, "c")
		expect.Equal(t, "swapped", effect(Merge(a, b)), effect(Merge(b, a)))
		expect.Equal(t, "regrouped", effect(Merge(Merge(a, b), c)), effect(Merge(a, Merge(b, c))))
	})
}

// Otherwise the nodes would rewrite the record in turn for ever.
func TestOldKnowledgeChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := drawHistory(t)
		for _, old := range h.known {
			if merged := Merge(h.current, old); !merged.Equal(h.current) {
				t.Fatalf("%+v turns %+v into %+v", old, h.current, merged)
			}
		}
	})
}

func TestARemovalOutlastsEveryClusterFile(t *testing.T) {
	m := file(1, "a", "b", "c").Remove("b")
	m = Merge(m, file(2, "a", "c"))
	m = Merge(file(3, "a", "b", "c"), m)
	expect.Equal(t, "servers", "a c", namesOf(m.Servers))
	expect.Equal(t, "servers after a readmission", "a b c", namesOf(m.Readmit("b").Servers))
}

func TestRemovingOrReadmittingTwiceCountsOnce(t *testing.T) {
	removed := file(1, "a", "b").Remove("b")
	expect.Equal(t, "removed twice", removed, removed.Remove("b"))
	back := removed.Readmit("b")
	expect.Equal(t, "readmitted twice", back, back.Readmit("b"))
	if again := back.Remove("b"); again.RemovedAt("b") <= removed.RemovedAt("b") {
		t.Errorf("a second removal looks like the first: %+v", again)
	}
}

func TestAWorkerFollowsRemovalsThatARestoreSetBack(t *testing.T) {
	restored := file(1, "a", "b", "c")
	worker := Merge(restored, file(2, "a", "b", "c", "d")).Remove("b")
	expect.Equal(t, "servers", "a b c d", namesOf(worker.Follow(restored).Servers))
}

// struckOff is how release 0.1 recorded the removal of b from a, b and c.
func struckOff() Members {
	m := file(1, "a", "c")
	m.Revision = 1
	return m
}

func TestARemovalByTheFirstReleaseIsInferred(t *testing.T) {
	listed := file(1, "a", "b", "c")
	inferred := struckOff().InferRemovals(listed)
	expect.Equal(t, "inferred", listed.Remove("b"), inferred)
	expect.Equal(t, "inferred twice", inferred, inferred.InferRemovals(listed))
	expect.Equal(t, "merged with a node that has not inferred it", inferred, Merge(struckOff(), inferred))
}

func TestAServerThatAnotherFileAddsIsNotTakenForRemoved(t *testing.T) {
	expect.Equal(t, "members", struckOff(), struckOff().InferRemovals(file(2, "a", "c", "d")))
}

func TestOverGivesTheClusterAsItIsNow(t *testing.T) {
	k := kitFor(2, "a", "b", "c", "w1")
	for name, c := range map[string]struct {
		members Members
		want    string
	}{
		"no knowledge":          {Members{}, "a b c w1"},
		"an older file":         {file(1, "a", "z"), "a b c w1"},
		"a newer file":          {file(3, "a", "c", "d"), "a c d w1"},
		"a removed server":      {Of(k).Remove("b"), "a c w1"},
		"a removed worker":      {Of(k).Remove("w1"), "a b c"},
		"an older removal":      {file(1, "a", "b").Remove("b"), "a c w1"},
		"its own removal":       {Of(k).Remove("a"), "a b c w1"},
		"a newer file, less it": {file(3, "b"), "a b w1"},
	} {
		expect.Equal(t, name, c.want, namesOf(c.members.Over(k).Nodes))
	}
	expect.Equal(t, "the kit afterwards", kitFor(2, "a", "b", "c", "w1"), k)
}

func TestOverLeavesOutAServerThatTheFirstReleaseRemoved(t *testing.T) {
	expect.Equal(t, "nodes", "a c w1", namesOf(struckOff().Over(kitFor(1, "a", "b", "c", "w1")).Nodes))
}
