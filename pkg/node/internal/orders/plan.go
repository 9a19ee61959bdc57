package orders

import (
	"fmt"
	"slices"
	"strings"
)

// Plan words the waves of an order that has not begun, for a dry run. off are the nodes that do not answer.
func (o Order) Plan(off []string) (lines []string) {
	answers := map[string]Progress{}
	for _, n := range o.Nodes {
		if !slices.Contains(off, n.Name) {
			answers[n.Name] = Progress{}
		}
	}
	finished := slices.Clone(off)
	for _, w := range o.waves(answers) {
		var names []string
		for _, n := range w.nodes {
			if !slices.Contains(finished, n.Name) {
				names = append(names, n.Name)
			}
		}
		what := o.describe(w.task)
		if o.Kind == Apply && w.patient && len(names) > 1 {
			what += ", and restart one at a time"
		}
		if len(names) > 0 {
			lines = append(lines, fmt.Sprintf("%s: %s", strings.Join(names, ", "), what))
		}
		if w.task != Copy {
			finished = append(finished, names...)
		}
	}
	if len(off) > 0 {
		lines = append(lines, strings.Join(off, ", ")+": catch up once they answer")
	}
	return lines
}

func (r Request) describe(task Task) string {
	switch {
	case task == Copy:
		return "keep a copy, for the other nodes"
	case task == Lead && r.Kind == Load:
		return "apply the add-ons, and wait for them"
	case task == Lead:
		return "remove the add-ons from the cluster, then the images and files"
	}
	return map[Kind]string{
		Load:    "take the images, files and packages",
		Unload:  "free the images and files",
		Upgrade: "stage the bundle, then move etcd, the control plane, the add-ons and the kubelets in turn",
		Abort:   "go back to the previous bundle",
		Apply:   "take the new kit",
	}[r.Kind]
}

// Advice says how to go on from an order that has failed or was cancelled. It is empty for any other.
func (o Order) Advice() string {
	if o.State != Failed {
		return ""
	}
	again := "fix the cause and run the command again"
	if o.Cancelled {
		again = "run the command again to go on"
	}
	switch o.Kind {
	case Load:
		return "some nodes may have the new version, and its add-ons may be half applied; " + again +
			", or load the earlier bundle"
	case Upgrade:
		return again + ", or give it up with `nodeinstall cluster upgrade --abort`"
	case Apply:
		return "nodes that are done keep the new kit, and the others their previous one; " + again
	case Unload, Abort:
	}
	return again
}

// Verdict is the state, with a cancelled order told from one that failed.
func (o Order) Verdict() string {
	if o.Cancelled {
		return "cancelled"
	}
	return string(o.State)
}
