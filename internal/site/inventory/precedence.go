package inventory

import (
	"cmp"
	"maps"
	"slices"
)

// addKubesprayGroups fills the groups that Kubespray makes as it starts. It adds
// hosts and not children, because that leaves each group's depth as it was.
func (inv *Inventory) addKubesprayGroups() {
	join := func(name string, sources ...string) {
		_, g := inv.group(name)
		for _, source := range sources {
			g.Hosts = slices.AppendSeq(g.Hosts, maps.Keys(inv.Members(source)))
		}
	}
	join("kube_control_plane", "kube_master")
	join("kube_node") // The inventory may spell it kube-node.
	join("k8s_cluster", "kube_control_plane", "kube_node", "calico_rr")
	_, all := inv.group("all")
	all.Hosts = inv.Hosts
}

// Resolved returns each host's variables with Ansible's precedence. From weakest
// to strongest, that is its groups' variables in the inventory, group_vars, its
// own variables in the inventory, and host_vars.
func (inv *Inventory) Resolved() map[string]Vars {
	resolved := map[string]Vars{}
	for _, host := range inv.Hosts {
		resolved[host] = Vars{}
	}
	apply := func(group string, vars Vars) {
		if len(vars) == 0 {
			return
		}
		for host := range inv.Members(group) {
			maps.Copy(resolved[host], vars)
		}
	}
	order := inv.groupOrder()
	for _, name := range order {
		apply(name, inv.Groups[name].Vars)
	}
	for _, name := range order {
		apply(name, inv.Groups[name].fileVars)
	}
	for _, host := range inv.Hosts {
		maps.Copy(resolved[host], inv.vars[host])
		maps.Copy(resolved[host], inv.fileVars[host])
	}
	return resolved
}

// groupOrder sorts the groups from weakest to strongest: by depth, then by priority, then by name.
func (inv *Inventory) groupOrder() []string {
	depths := inv.depths()
	priorities := map[string]int{}
	for name, g := range inv.Groups {
		priorities[name] = 1
		if priority, err := Get[int](g.Vars, "ansible_group_priority"); err == nil && g.Vars.Has("ansible_group_priority") {
			priorities[name] = priority
		}
	}
	order := slices.SortedFunc(maps.Keys(inv.Groups), func(a, b string) int {
		return cmp.Or(cmp.Compare(depths[a], depths[b]), cmp.Compare(priorities[a], priorities[b]), cmp.Compare(a, b))
	})
	// A host leaves this group once it is in any other, as every node is.
	return slices.DeleteFunc(order, func(name string) bool { return name == "ungrouped" })
}

// depths returns the length of the longest path from `all` to each group.
func (inv *Inventory) depths() map[string]int {
	names := slices.Sorted(maps.Keys(inv.Groups))
	parents := map[string][]string{}
	for _, name := range names {
		for _, child := range inv.Groups[name].Children {
			parents[child] = append(parents[child], name)
		}
	}
	depths := map[string]int{"all": 0}
	var measure func(name string) int
	measure = func(name string) int {
		if _, seen := depths[name]; !seen {
			depths[name] = 1 // Set first, so that a cycle ends.
			for _, parent := range parents[name] {
				above := measure(parent)
				depths[name] = max(depths[name], above+1)
			}
		}
		return depths[name]
	}
	for _, name := range names {
		measure(name)
	}
	return depths
}
