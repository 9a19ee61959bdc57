package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/pkg/node/internal/turns"
)

// Waive remembers preflight checks whose findings are accepted.
func (s *State) Waive(checks []string) {
	s.Waived = slices.Compact(slices.Sorted(slices.Values(append(s.Waived, checks...))))
}

// LeaveOutPackages records whether the node goes without the OS packages of a release.
func (s *State) LeaveOutPackages(release digest.Digest, leave bool) {
	isRelease := func(d digest.Digest) bool { return d == release }
	s.WithoutPackages = slices.DeleteFunc(slices.Clone(s.WithoutPackages), isRelease)
	if leave {
		s.WithoutPackages = append(s.WithoutPackages, release)
	}
	slices.Sort(s.WithoutPackages)
}

// Adopt moves the node to a bundle with the same core components.
func (s *State) Adopt(root digest.Digest) {
	if s.Etcd == s.Node { // An aborted upgrade may have left etcd ahead.
		s.Etcd = root
	}
	s.Previous = s.Node
	s.ControlPlane = root
	s.Node = root
}

// AddApp puts an application-only bundle in the place of any that has its name. A copy of the state keeps the old.
func (s *State) AddApp(name string, root digest.Digest) {
	apps := map[string]digest.Digest{}
	maps.Copy(apps, s.Apps)
	apps[name] = root
	s.Apps = apps
}

// PullOnUse records whether an application's images are left to be pulled on first use.
func (s *State) PullOnUse(name string, onUse bool) {
	s.OnUse = slices.DeleteFunc(slices.Clone(s.OnUse), func(other string) bool { return other == name })
	if onUse {
		s.OnUse = append(s.OnUse, name)
	}
	slices.Sort(s.OnUse)
}

// RemoveApp forgets an application-only bundle. A copy of the state keeps it.
func (s *State) RemoveApp(name string) {
	s.Apps = maps.Clone(s.Apps)
	delete(s.Apps, name)
	s.PullOnUse(name, false)
	if !slices.Contains(s.Unloaded, name) {
		s.Unloaded = append(slices.Clip(s.Unloaded), name)
	}
}

// Substitute puts another copy of a release in the place of one that is lost.
func (s *State) Substitute(lost, root digest.Digest) {
	for _, part := range []*digest.Digest{
		&s.Target, &s.Node, &s.ControlPlane, &s.Etcd, &s.Fallback.Node, &s.Fallback.ControlPlane, &s.Fallback.Etcd,
	} {
		if *part == lost {
			*part = root
		}
	}
}

// BeginUpgrade starts or resumes an upgrade to the bundle root, whose contents
// are release. current is true if the node already runs these contents.
func (s *State) BeginUpgrade(root digest.Digest, release string, current bool) {
	if s.Target == "" && !current {
		s.Previous = s.Node
	}
	if s.Report.Target != release {
		s.Report = turns.Report{Target: release, Epoch: s.Report.Epoch}
	}
	s.Target = root
	// The source may be another copy of the same release, so it is staged again. A rerun clears a failure.
	s.Report.Done = slices.DeleteFunc(slices.Clone(s.Report.Done), func(t turns.Task) bool { return t == turns.Stage })
	s.Report.Failed = ""
	s.Report.Aborted = ""
}

// BeginTask moves the parts that a task upgrades. last is true for the node's last task, which moves them all.
func (s *State) BeginTask(task turns.Task, last bool) {
	next := s.Parts
	switch {
	case last:
		next = Parts{s.Target, s.Target, s.Target}
	case task == turns.Etcd:
		next.Etcd = s.Target
	case task == turns.ControlPlane:
		next.ControlPlane = s.Target
	}
	// After an interruption the parts have moved already, and the fallback is still the last that worked.
	if s.Fallback == (Parts{}) && next != s.Parts {
		s.Fallback = s.Parts
	}
	s.Parts = next
}

// FinishTask records that a task's parts work.
func (s *State) FinishTask(task turns.Task) {
	s.Report.Done = append(s.Report.Done, task)
	if task != turns.Stage && task != turns.Backup {
		s.Fallback = Parts{}
	}
}

// CanRollBack reports whether the task in hand has moved anything.
func (s *State) CanRollBack() bool { return s.Fallback != Parts{} }

// IsUnproven reports whether the node is in the middle of a change that it may have to roll back.
func (s *State) IsUnproven() bool { return s.CanRollBack() || s.Trying != 0 }

// KeepParts ends the task in hand with the parts as they are.
func (s *State) KeepParts() { s.Fallback = Parts{} }

// RollBack undoes the task in hand, and no more than that.
func (s *State) RollBack() {
	s.Parts = s.Fallback
	s.Fallback = Parts{}
}

// Abort moves the parts back to the bundle from before the upgrade, and stops
// the upgrade for every node. release identifies the contents that are given up.
func (s *State) Abort(release string, etcdStays bool) {
	s.Target = cmp.Or(s.Target, s.Node)
	s.Fallback = s.Parts
	s.ControlPlane = s.Previous
	s.Node = s.Previous
	if !etcdStays {
		s.Etcd = s.Previous
	}
	s.Report = turns.Report{Target: release, Aborted: release, Epoch: s.Report.Epoch}
}

// EndUpgrade records that an upgrade is complete, or wholly aborted.
func (s *State) EndUpgrade() {
	s.Target = ""
	s.Fallback = Parts{}
	if s.Previous == s.Node {
		s.Previous = ""
	}
}

// Finish records that the node is what its state says. release identifies its
// contents, and epoch is its stage of CA rotation.
func (s *State) Finish(release string, epoch int) {
	s.Installed = true
	s.Trying = 0
	s.Unproven = nil
	s.Report.Epoch = epoch
	if s.Target == "" {
		s.Report = turns.Report{Target: release, Done: turns.All(), Aborted: s.Report.Aborted, Epoch: epoch}
	}
}

// Joined records that the node serves, or uses, the etcd cluster with an ID.
func (s *State) Joined(cluster string) {
	former := s.Member.Former
	if s.Member.Cluster != cluster {
		former = s.Member.Cluster
	}
	s.Member = Member{Cluster: cluster, Former: former}
}
