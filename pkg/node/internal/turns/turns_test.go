package turns

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAnyOrderOfNodesGivesASafeUpgrade(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := []Node{{Name: "n0", Etcd: true, ControlPlane: true}}
		for i := range rapid.IntRange(0, 8).Draw(t, "more") {
			roles := rapid.IntRange(1, 7).Draw(t, "roles")
			nodes = append(nodes, Node{Name: fmt.Sprint("n", i+1), Etcd: roles&1 > 0, ControlPlane: roles&2 > 0, Worker: roles&4 > 0, Report: Report{Target: "old", Done: All()}})
		}
		batch, reached := rapid.IntRange(1, 3).Draw(t, "batch"), 0
		var open []Turn
		for {
			turns, _ := Next(rapid.Permutation(nodes).Draw(t, "order"), "new", batch)
			for _, turn := range open {
				if !slices.Contains(turns, turn) {
					t.Fatalf("%v lost its turn", turn)
				}
			}
			if len(turns) == 0 {
				break
			}
			pick := rapid.SampledFrom(turns).Draw(t, "turn")
			n := &nodes[slices.IndexFunc(nodes, func(n Node) bool { return n.Name == pick.Node })]
			limit := 1
			if pick.Task == Kubelet && !n.ControlPlane {
				limit = batch
			}
			if slices.Index(All(), pick.Task) < reached || pick.Task != Stage && len(turns) > limit {
				t.Fatalf("%v is open after task %d", turns, reached)
			}
			if n.Report.Target != "new" {
				n.Report = Report{Target: "new"}
			}
			n.Report.Done, reached = append(n.Report.Done, pick.Task), slices.Index(All(), pick.Task)
			open = slices.DeleteFunc(turns, func(turn Turn) bool { return turn == pick })
		}
		for _, n := range nodes {
			if !slices.Equal(n.Report.Done, Tasks(nodes, n.Name)) || n.Did("new", Etcd) != n.Etcd || n.Did("new", Kubelet) != (n.Worker || n.ControlPlane) {
				t.Fatalf("%+v is not done", n)
			}
		}
	})
}

func TestAFailureClosesEveryTurn(t *testing.T) {
	nodes := []Node{{Name: "a", Worker: true}, {Name: "b", Worker: true, Report: Report{Target: "new", Failed: "kubelet"}}}
	if turns, failed := Next(nodes, "new", 2); len(turns) > 0 || len(failed) != 1 {
		t.Errorf("got %v and %v", turns, failed)
	}
	if turns, _ := Next(nodes, "corrected", 2); len(turns) != 2 {
		t.Errorf("an old failure stops a new bundle: %v", turns)
	}
}

func TestCheckStep(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"v1.33.4 v3.6.14", "v1.34.3 v3.7.4", ""},
		{"v1.34.3 v3.6.14", "v1.34.3 v3.6.14", ""},
		{"v1.33.4 v3.6.14", "v1.35.0 v3.6.14", "upgrade to v1.34 first"},
		{"v1.34.3 v3.6.14", "v1.34.2 v3.6.14", "downgrade"},
		{"v1.34.3 v3.7.0", "v1.35.0 v3.6.14", "etcd v3.7.0 to v3.6.14 is a downgrade"},
		{"v1.33.4 v3.5.33", "v1.34.3 v3.7.0", "skips a minor"},
		{"v1.33.4 v3.5.24", "v1.34.3 v3.6.14", "v3.5.32"},
		{"v1.36.4 v3.6.8", "v1.37.0 v3.7.1", "v3.6.11"},
	} {
		parse := func(text string) (v Versions) {
			v.Kubernetes, v.Etcd, _ = strings.Cut(text, " ")
			return v
		}
		if err := CheckStep(parse(c.from), parse(c.to)); (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s to %s: got %v, want %q", c.from, c.to, err, c.want)
		}
	}
}

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line can still choose another.
	m.Run()
}
