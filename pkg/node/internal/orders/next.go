package orders

import (
	"maps"
	"slices"

	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// everyone stands in Turns for all nodes, even those that have joined since the order was placed.
const everyone = "*"

// Next takes in the answers of the nodes that gave one, and works out the turns. Every control
// plane does so at the same time and to the same effect, so any may die.
func (o Order) Next(answers map[string]Progress, removed func(node string) bool) Order {
	o.Nodes = slices.DeleteFunc(slices.Clone(o.Nodes), func(n cluster.Node) bool { return removed(n.Name) })
	o.note(answers)
	if len(o.Failures) > 0 {
		o.State = Failed
		return o
	}
	for waves := o.waves(answers); int(o.Wave) < len(waves); o.Wave++ {
		w := waves[o.Wave]
		if w.isOver(o, answers) {
			continue
		}
		if !o.awaitsEarlierWork(w, answers) {
			o.Turns = w.turns(o)
		}
		return o
	}
	o.State = Done
	return o
}

func (o *Order) note(answers map[string]Progress) {
	did := map[string]Task{}
	maps.Copy(did, o.Did)
	failures := map[string]string{}
	for _, n := range o.Nodes {
		outcome := answers[n.Name].Latest[o.Subject()]
		switch {
		case o.Finished(n.Name):
		case outcome.ID == o.ID && outcome.Error != "":
			failures[n.Name] = outcome.Error
		case outcome.ID == o.ID && slices.Contains([]Task{Copy, Lead, Follow}, outcome.Task):
			did[n.Name] = outcome.Task
		}
	}
	o.Did = did
	o.Failures = failures
}

// wave is some nodes that do a task at the same time.
type wave struct {
	task  Task
	nodes []cluster.Node
	// patient waits for nodes that do not answer. Otherwise they catch up later.
	patient bool
	// essential needs one of the nodes to do the task, whichever do not answer.
	essential bool
}

func (o Order) waves(answers map[string]Progress) []wave {
	planes := o.having(true, cluster.ControlPlane)
	copying := wave{task: Copy, nodes: planes, essential: true}
	leading := wave{task: Lead, nodes: o.first(planes, Lead, answers), essential: true}
	rest := wave{task: Follow, nodes: o.Nodes}
	switch o.Kind {
	case Load: // The add-ons' pods may need the other nodes' files and packages.
		return []wave{copying, {task: Follow, nodes: o.having(false, cluster.ControlPlane)}, leading, rest}
	case Unload: // Their delete hooks may need the other nodes' images.
		return []wave{leading, rest}
	case Apply: // The servers take turns by the restart lock. One worker then tries the kit for all.
		servers := wave{task: Follow, nodes: o.having(true, cluster.Etcd, cluster.ControlPlane), patient: true}
		workers := o.having(false, cluster.Etcd, cluster.ControlPlane)
		return []wave{copying, servers, {task: Follow, nodes: o.canary(workers, answers), patient: true}, rest}
	case Upgrade: // The nodes take turns by their reports, as they do when a user starts each.
		rest.patient = true
		return []wave{copying, rest}
	case Abort:
	}
	return []wave{rest}
}

func (o Order) having(wanted bool, roles ...cluster.Role) []cluster.Node {
	return slices.DeleteFunc(slices.Clone(o.Nodes), func(n cluster.Node) bool { return n.Has(roles...) != wanted })
}

// first picks one node for a task: the one that did it or, of those that answer, the one that is at it or the first.
func (o Order) first(nodes []cluster.Node, task Task, answers map[string]Progress) []cluster.Node {
	for _, fits := range []func(name string, answered bool) bool{
		func(name string, _ bool) bool { return o.Did[name] == task },
		func(name string, answered bool) bool { return answered && o.Turns[name] == task },
		func(_ string, answered bool) bool { return answered },
	} {
		for _, n := range nodes {
			if _, answered := answers[n.Name]; fits(n.Name, answered) {
				return []cluster.Node{n}
			}
		}
	}
	return nil
}

// canary stays with a worker that has fallen silent in its turn, as the kit may be the cause.
func (o Order) canary(workers []cluster.Node, answers map[string]Progress) []cluster.Node {
	if i := slices.IndexFunc(workers, func(n cluster.Node) bool { return o.Turns[n.Name] == Follow }); i >= 0 {
		return workers[i : i+1]
	}
	return o.first(workers, Follow, answers)
}

func (w wave) did(o Order, node string) bool { return o.Finished(node) || o.Did[node] == w.task }

func (w wave) isOver(o Order, answers map[string]Progress) bool {
	some := false
	for _, n := range w.nodes {
		_, answered := answers[n.Name]
		switch {
		case w.did(o, n.Name):
			some = true
		case w.patient || answered:
			return false
		}
	}
	return some || !w.essential
}

// awaitsEarlierWork keeps an upgrade from taking the last words of a stopped one for its own failure.
func (o Order) awaitsEarlierWork(w wave, answers map[string]Progress) bool {
	if !o.IsUpgrade() || w.task != Follow || o.Turns[everyone] != "" {
		return false
	}
	for _, answer := range answers {
		if answer.Working != "" && answer.Working != o.ID {
			return true
		}
	}
	return false
}

func (w wave) turns(o Order) map[string]Task {
	if len(w.nodes) == len(o.Nodes) && w.task == Follow {
		return map[string]Task{everyone: Follow}
	}
	turns := map[string]Task{}
	for _, n := range w.nodes {
		turns[n.Name] = w.task
	}
	return turns
}

// IsTurn reports whether a node has a task to do now.
func (o Order) IsTurn(node string) bool {
	task, named := o.Turns[node]
	return !o.Finished(node) && (named && o.Did[node] != task || o.Turns[everyone] != "")
}
