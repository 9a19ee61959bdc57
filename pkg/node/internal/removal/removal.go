// Package removal takes another node out of the cluster.
package removal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/etcdops"
	"github.com/kubeferry/kubeferry/pkg/node/internal/membership"
	"github.com/kubeferry/kubeferry/pkg/node/internal/plan"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/rollout"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

type removal struct {
	s    *session.Session
	name string
	// address is empty unless the node is among the current members. An old address may be another node's by now.
	address string
	// readmitted is the revision of an earlier removal that a new install under the name has come after.
	readmitted int
	// done is true if the removal is on record, so that only the Node can be left.
	done bool
}

// Run drains a node, takes it out of etcd, puts its removal on record and deletes its Node.
func Run(ctx context.Context, s *session.Session, name string) error {
	r := &removal{s: s, name: name}
	if err := r.check(ctx); err != nil {
		return err
	}
	var steps []step.Step
	if !r.done {
		steps = append(steps, r.step("drain "+name, r.drain), r.step("take "+name+" out of etcd", r.leaveEtcd))
	}
	// The record comes before the Node goes, so that a kubelet which registers again is turned away.
	steps = append(steps, r.step("tell the other nodes", r.record), r.step("delete node "+name, r.deleteNode))
	if err := s.Run.Run(ctx, steps...); err != nil || s.Run.DryRun {
		return err
	}
	if err := record.Refresh(ctx, s); err != nil {
		return err
	}
	if s.State.CanRollBack() { // The upgrade's task in hand follows the members when it is finished.
		return s.Save()
	}
	return plan.Follow(ctx, s)
}

// step makes one of a function that, with dry, only says what it has yet to do.
func (r *removal) step(name string, do func(ctx context.Context, dry bool) error) step.Step {
	w := step.Wait{For: "the cluster to " + name, Probe: func(ctx context.Context) error { return do(ctx, false) }}
	return step.Step{
		Name:  name,
		Phase: "cluster",
		Check: step.Unless(func(ctx context.Context) error { return do(ctx, true) }),
		Apply: func(ctx context.Context) error { return r.s.Run.Until(ctx, w) },
	}
}

func (r *removal) check(ctx context.Context) error {
	s := r.s
	if r.name == s.Kit.Node.Name {
		return errors.New("a node cannot remove itself; run this on another control plane")
	}
	known, err := session.Ask(ctx, s, "etcd and the API", r.lookUp)
	if err != nil {
		return step.Advise(fmt.Errorf("%w, so nothing was changed", err), "run `nodeinstall status` to see why")
	}
	s.UseMembers(known.members)
	nodes := s.Node().Cluster.Nodes
	if i := slices.IndexFunc(nodes, membership.Named(r.name)); i >= 0 {
		r.address = nodes[i].Address
	}
	if at := known.members.RemovedAt(r.name); at > 0 {
		r.done = known.object.Annotations[plan.ReadmittedAnnotation] != strconv.Itoa(at)
		if !r.done {
			r.readmitted = at
		}
		return nil
	}
	return s.WithEtcd(func(ctx context.Context, c etcd.Client) error {
		current, err := c.Cluster(ctx)
		if err != nil {
			return err
		}
		member, isMember := r.member(current)
		if isMember {
			return r.checkQuorum(ctx, c, current, member)
		}
		if !known.exists && r.address == "" && !slices.ContainsFunc(s.Kit.Cluster.Nodes, membership.Named(r.name)) {
			return fmt.Errorf("the cluster has no node %q; `kubectl get nodes` lists them", r.name)
		}
		return nil
	})(ctx)
}

// entries are what etcd and the API hold about the node.
type entries struct {
	members membership.Members
	object  corev1.Node
	exists  bool
}

func (r *removal) lookUp(ctx context.Context, s *session.Session) (known entries, err error) {
	if known.members, err = record.ReadMembers(ctx, s); err != nil {
		return known, err
	}
	known.object, known.exists, err = r.object(ctx)
	return known, err
}

func (r *removal) object(ctx context.Context) (object corev1.Node, exists bool, err error) {
	api, err := r.s.Clients.API()
	if err != nil {
		return object, false, err
	}
	object, err = api.Node(ctx, r.name)
	if apierrors.IsNotFound(err) {
		return object, false, nil
	}
	return object, err == nil, err
}

// member finds the node by its name. Only a member that has never started has none, and is found by its address.
func (r *removal) member(current etcd.Cluster) (etcd.Member, bool) {
	for _, m := range current.Members {
		if m.Name == r.name || m.Name == "" && r.address != "" && m.At(r.address) {
			return m, true
		}
	}
	return etcd.Member{}, false
}

func (r *removal) checkQuorum(ctx context.Context, c etcd.Client, current etcd.Cluster, leaving etcd.Member) error {
	others := slices.DeleteFunc(current.Voters(), func(m etcd.Member) bool { return m.ID == leaving.ID })
	if len(others) == 0 {
		return step.Fatal(fmt.Errorf("removing %s would break etcd's quorum, as it is the only member", r.name))
	}
	down := readiness.Down(ctx, others, func(m etcd.Member) error { return c.Serves(ctx, m.Address()) })
	if healthy := len(others) - len(down); healthy <= len(others)/2 {
		return step.Advise(
			fmt.Errorf("removing %s would break etcd's quorum: %d of the %d other members are healthy",
				r.name, healthy, len(others)),
			"%s", readiness.FixOrRemove(r.s.Node().NameAt(down[0].Address())))
	}
	return nil
}

// drain moves a live node's pods. A dead node's go when it is deleted.
func (r *removal) drain(ctx context.Context, dry bool) error {
	object, exists, err := r.object(ctx)
	live := exists && kube.NodeReady(object) == nil
	switch {
	case !live:
		return err
	case etcdops.IsFull(ctx, r.s): // Nothing can be evicted, and a dead node stays Ready.
		return nil
	case dry:
		return fmt.Errorf("%s is running", r.name)
	}
	return r.s.WithAPI(func(ctx context.Context, api kube.API) error {
		var cordon kube.NodePatch
		cordon.Spec.Unschedulable = new(true)
		if err := api.PatchNode(ctx, r.name, cordon); err != nil {
			return err
		}
		return api.Evict(ctx, r.name)
	})(ctx)
}

func (r *removal) leaveEtcd(ctx context.Context, dry bool) error {
	return r.s.WithEtcd(func(ctx context.Context, c etcd.Client) error {
		current, err := c.Cluster(ctx)
		member, isMember := r.member(current)
		switch {
		case !isMember:
			return err
		case dry:
			return fmt.Errorf("%s is a member", r.name)
		}
		return r.removeMember(ctx, current, member)
	})(ctx)
}

// removeMember holds the restart lock, so that no other member goes down between the count and the removal.
func (r *removal) removeMember(ctx context.Context, current etcd.Cluster, leaving etcd.Member) error {
	var staying []string // A request that went to the leaving member would be lost with it.
	for _, m := range current.Voters() {
		if m.ID != leaving.ID {
			staying = append(staying, m.Address())
		}
	}
	c, err := r.s.Clients.EtcdAt(staying...)
	if err != nil {
		return err
	}
	defer c.Close()
	// A full etcd grants no lock, and its quota cannot be raised until a dead member is out.
	if lock, err := c.TryLock(ctx); err == nil {
		defer lock.Release()
	} else if !errors.Is(err, etcd.ErrFull) {
		return err
	}
	if err := r.checkQuorum(ctx, c, current, leaving); err != nil {
		return err
	}
	rollout.HandOver(ctx, c, current, leaving.Address())
	return c.Remove(ctx, leaving.ID)
}

func (r *removal) record(ctx context.Context, dry bool) error {
	if !dry && !r.done {
		if err := r.s.WithEtcd(r.forgetReports)(ctx); err != nil {
			return err
		}
	}
	_, err := record.ShareMembers(ctx, r.s, dry, func(m membership.Members) membership.Members {
		if m.RemovedAt(r.name) == r.readmitted {
			m = m.Readmit(r.name)
		}
		return m.Remove(r.name)
	})
	return err
}

func (r *removal) forgetReports(ctx context.Context, c etcd.Client) error {
	if err := record.Reports.Delete(ctx, c, r.name); err != nil {
		return err
	}
	return record.Trials.Delete(ctx, c, r.name)
}

func (r *removal) deleteNode(ctx context.Context, dry bool) error {
	_, exists, err := r.object(ctx)
	switch {
	case !exists:
		return err
	case dry:
		return fmt.Errorf("node %s exists", r.name)
	}
	return r.s.WithAPI(func(ctx context.Context, api kube.API) error { return api.DeleteNode(ctx, r.name) })(ctx)
}
