// Package turns decides whose turn it is in an upgrade. It is a pure function
// of what the nodes have reported, so they need no leader to agree.
package turns

import (
	"cmp"
	"slices"
)

// Task is one node's part in one stage of an upgrade.
type Task string

// The tasks, in order.
const (
	Stage        Task = "stage"
	Backup       Task = "backup"
	Etcd         Task = "etcd"
	ControlPlane Task = "control-plane"
	Addons       Task = "add-ons"
	Kubelet      Task = "kubelet"
)

// Report is what a node tells the others.
type Report struct {
	// Target identifies the release that Done and Failed are about.
	Target string `json:"target,omitempty"`
	Done   []Task `json:"done,omitempty"`
	// Failed says why the node stopped, and when.
	Failed string `json:"failed,omitempty"`
	// Aborted identifies a release that the node has given up upgrading to.
	Aborted string `json:"aborted,omitempty"`
	// Epoch is the stage of CA rotation that the node has completed.
	Epoch int `json:"epoch"`
}

// Node is a participant.
type Node struct {
	Name                       string
	Etcd, ControlPlane, Worker bool
	Report                     Report
}

// Turn lets a node do a task.
type Turn struct {
	Node string
	Task Task
}

// Tasks lists the tasks of one of the nodes.
func Tasks(nodes []Node, name string) []Task {
	var tasks []Task
	for _, s := range stages(nodes, 1) {
		if slices.ContainsFunc(s.nodes, func(n Node) bool { return n.Name == name }) {
			tasks = append(tasks, s.task)
		}
	}
	return tasks
}

type stage struct {
	task  Task
	nodes []Node
	width int
}

func stages(nodes []Node, batch int) []stage {
	nodes = slices.SortedFunc(slices.Values(nodes), func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	with := func(keep func(Node) bool) []Node {
		return slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return !keep(n) })
	}
	etcd := with(func(n Node) bool { return n.Etcd })
	planes := with(func(n Node) bool { return n.ControlPlane })
	return []stage{
		{Stage, nodes, len(nodes)},
		{Backup, etcd[:min(1, len(etcd))], 1},
		{Etcd, etcd, 1},
		{ControlPlane, planes, 1},
		{Addons, planes[:min(1, len(planes))], 1},
		{Kubelet, planes, 1},
		{Kubelet, with(func(n Node) bool { return n.Worker && !n.ControlPlane }), batch},
	}
}

// Did reports whether a node has done a task for the target.
func (n Node) Did(target string, task Task) bool {
	return n.Report.Target == target && slices.Contains(n.Report.Done, task)
}

// Next returns the turns that are open, and any nodes that have failed. After
// a failure no turn is open. With neither, the upgrade is complete. Reports
// only gain tasks, so a turn stays open until its node takes it.
func Next(nodes []Node, target string, batch int) (turns []Turn, failed []Node) {
	for _, n := range nodes {
		if n.Report.Aborted == target {
			n.Report.Failed = "the upgrade was aborted"
			failed = append(failed, n)
		} else if n.Report.Target == target && n.Report.Failed != "" {
			failed = append(failed, n)
		}
	}
	if len(failed) > 0 {
		return nil, failed
	}
	for _, s := range stages(nodes, batch) {
		for _, n := range s.nodes {
			if !n.Did(target, s.task) && len(turns) < s.width {
				turns = append(turns, Turn{n.Name, s.task})
			}
		}
		if len(turns) > 0 {
			break
		}
	}
	return turns, nil
}

// All lists every task. A node that was installed with a release has done them all for it.
func All() []Task { return []Task{Stage, Backup, Etcd, ControlPlane, Addons, Kubelet} }
