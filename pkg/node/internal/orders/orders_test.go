package orders

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/pkg/cluster"
)

var nodes = []cluster.Node{
	{Name: "cp1", Roles: []cluster.Role{cluster.ControlPlane}},
	{Name: "cp2", Roles: []cluster.Role{cluster.ControlPlane, cluster.Worker}},
	{Name: "e1", Roles: []cluster.Role{cluster.Etcd}},
	{Name: "w1", Roles: []cluster.Role{cluster.Worker}},
	{Name: "w2", Roles: []cluster.Role{cluster.Worker}},
	{Name: "w3", Roles: []cluster.Role{cluster.Worker}},
}

func noneRemoved(string) bool { return false }

func request(kind Kind) Request {
	r := Request{Kind: kind, Name: "shop", Purge: true, Values: digest.FromString("values")}
	if kind == Apply {
		r.Kits = map[string]digest.Digest{}
		for _, n := range nodes {
			r.Kits[n.Name] = digest.FromString(n.Name)
		}
	}
	return r
}

// history is an order, and nodes that work at their own pace and now and then do not answer.
type history struct {
	book     Book
	random   *rand.Rand
	outcomes map[string]Outcomes
	// done lists the tasks in the order in which they ended, as in "w1 follow".
	done []string
}

func play(kind Kind, seed uint64, failing string) *history {
	h := &history{random: rand.New(rand.NewPCG(seed, 0)), outcomes: map[string]Outcomes{}}
	h.book = Book{Cluster: "c1"}.Place(request(kind), nodes)
	for range 200 {
		answers := map[string]Progress{}
		for _, n := range nodes {
			if h.random.IntN(5) == 0 {
				continue
			}
			h.work(n, n.Name == failing)
			answers[n.Name] = Progress{Outcomes: h.outcomes[n.Name]}
		}
		if latest := h.book.Latest(); latest.State == Running {
			h.book = h.book.Amend(latest.Next(answers, noneRemoved))
		}
	}
	return h
}

func (h *history) work(n cluster.Node, fails bool) {
	pending := h.book.For(n.Name, n.Has(cluster.ControlPlane)).Pending(h.outcomes[n.Name])
	if len(pending) == 0 || h.random.IntN(2) == 0 {
		return
	}
	a := pending[0]
	outcome := Outcome{ID: a.ID, Task: a.Task}
	if fails && a.Task != Copy {
		outcome.Error = "it failed"
	}
	h.outcomes[n.Name] = Outcomes{Latest: map[string]Outcome{a.Subject(): outcome}}
	h.done = append(h.done, n.Name+" "+string(a.Task))
}

func (h *history) first(tasks ...string) int {
	return slices.IndexFunc(h.done, func(task string) bool { return slices.Contains(tasks, task) })
}

func TestEveryNodeDoesItsPartInASafeOrder(t *testing.T) {
	for _, kind := range []Kind{Load, Unload, Upgrade, Abort, Apply} {
		for seed := range uint64(200) {
			h := play(kind, seed, "")
			for _, n := range nodes {
				if h.first(n.Name+" follow", n.Name+" lead") < 0 || h.book.Latest().State != Done {
					t.Fatalf("%s, seed %d: %s has not done its part: %q", kind, seed, n.Name, h.done)
				}
			}
			lead := h.first("cp1 lead", "cp2 lead")
			worker := h.first("w1 follow", "w2 follow", "w3 follow")
			servers := max(h.first("cp1 follow"), h.first("cp2 follow"), h.first("e1 follow"))
			unsafe := map[Kind]bool{
				Load:    lead < 0 || h.first("cp1 copy", "cp2 copy") != 0,
				Unload:  lead != 0,
				Upgrade: h.first("cp1 copy", "cp2 copy") != 0,
				Apply:   worker < servers,
			}
			if unsafe[kind] {
				t.Fatalf("%s, seed %d: %q", kind, seed, h.done)
			}
		}
	}
}

func TestAKitThatFailsOnAServerReachesNoWorker(t *testing.T) {
	for seed := range uint64(100) {
		h := play(Apply, seed, "e1")
		latest := h.book.Latest()
		if latest.State != Failed || latest.Failures["e1"] == "" || h.first("w1 follow", "w2 follow", "w3 follow") >= 0 {
			t.Fatalf("seed %d: %s after %q", seed, latest.State, h.done)
		}
		if len(latest.Handouts()) > 0 {
			t.Fatalf("seed %d: it still names %v", seed, latest.Handouts())
		}
	}
}

func TestOneWorkerTriesAKitForAll(t *testing.T) {
	o := Order{Request: request(Apply), State: Running, Nodes: nodes}
	o.Did = map[string]Task{"cp1": Follow, "cp2": Follow, "e1": Follow}
	o = o.Next(map[string]Progress{"w2": {}, "w3": {}}, noneRemoved)
	for _, answers := range []map[string]Progress{{"w1": {}, "w2": {}, "w3": {}}, {"w1": {}, "w3": {}}} {
		if o = o.Next(answers, noneRemoved); !maps.Equal(o.Turns, map[string]Task{"w2": Follow}) {
			t.Errorf("with answers from %v, the turns are %v", slices.Collect(maps.Keys(answers)), o.Turns)
		}
	}
	o = o.Next(map[string]Progress{"w1": {}, "w3": {}}, func(node string) bool { return node == "w2" })
	if !maps.Equal(o.Turns, map[string]Task{"w1": Follow}) {
		t.Errorf("once that worker is removed, the turns are %v", o.Turns)
	}
}

func TestAWorkerLearnsOnlyOfItsOwnKit(t *testing.T) {
	book := Book{Orders: []Order{{Request: request(Apply), State: Running, Turns: map[string]Task{everyone: Follow}}}}
	got := book.For("w1", false).List[0].Handouts()
	if want := map[string]digest.Digest{"w1": digest.FromString("w1")}; !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestOnlyTheSameRequestOrAnAbortJoinsARunningOrder(t *testing.T) {
	book := Book{Cluster: "c1"}.Place(request(Upgrade), nodes)
	if again := book.Place(request(Upgrade), nodes); book.Admits(request(Upgrade)) != nil || again.Mark() != book.Mark() {
		t.Error("the same request did not attach")
	}
	if err := book.Admits(request(Load)); !errors.Is(err, ErrBusy) {
		t.Errorf("another request got %v", err)
	}
	aborted := book.Place(request(Abort), nodes)
	if book.Admits(request(Abort)) != nil || len(aborted.Orders) != 1 || aborted.Latest().ID == book.Latest().ID {
		t.Errorf("after an abort the book has %+v", aborted.Orders)
	}
}

func TestTheStoredFormatsStayReadable(t *testing.T) {
	var book Book
	var assignments Assignments
	var outcomes Outcomes
	for name, value := range map[string]any{"book": &book, "assignments": &assignments, "outcomes": &outcomes} {
		data, err := os.ReadFile(fmt.Sprintf("../../../../testdata/formats/orders-v1/%s.json", name))
		if err := errors.Join(err, json.Unmarshal(data, value)); err != nil {
			t.Fatal(err)
		}
	}
	if got := book.For("w1", false); !reflect.DeepEqual(got, assignments) {
		t.Errorf("the book gives %+v, want %+v", got, assignments)
	}
	if pending := assignments.Pending(outcomes); len(pending) != 1 || pending[0].String() != "cluster upgrade k8s" {
		t.Errorf("pending: %+v", pending)
	}
	if err := CheckFormat("the book", Format+1); err == nil {
		t.Error("a later format was accepted")
	}
}

// FuzzNext gives a control plane whatever a worker may answer.
func FuzzNext(f *testing.F) {
	f.Add([]byte(`{"latest": {"kits": {"id": "c1-1", "task": "follow"}}, "working": "c1-0"}`))
	f.Add([]byte(`{"latest": {"application shop": {"id": "c1-1", "task": "lead"}}}`))
	f.Add([]byte(`{"latest": {"application shop": {"id": "c1-1", "task": "follow"}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var lie Progress
		if json.Unmarshal(data, &lie) != nil {
			return
		}
		for _, kind := range []Kind{Load, Unload, Upgrade, Apply} {
			o := Book{Cluster: "c1"}.Place(request(kind), nodes).Latest()
			for range 3 {
				o = o.Next(map[string]Progress{"cp1": {}, "cp2": {}, "e1": {}, "w1": lie, "w2": {}}, noneRemoved)
			}
			if o.State == Done || o.IsTurn("w2") || o.IsTurn("e1") {
				t.Errorf("one worker's answer has moved %s on to %v", kind, o.Turns)
			}
		}
	})
}
