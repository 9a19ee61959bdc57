//go:build e2e

package etcdmodel

import (
	"errors"
	"testing"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
)

func TestALearnerJoinsAndIsPromoted(t *testing.T) {
	onBoth(t, func(bed *testbed) {
		first := bed.found("token", a)
		client := bed.client(a)
		bed.check(client.Put(bed.ctx, "key", "value"))
		learner := bed.addLearner(a, b)
		bed.want(learner.Learner && learner.Name == "", "a member has no name until it starts")
		bed.want(bed.serves(a), "a learner does not count towards the quorum")
		_, err := client.AddLearner(bed.ctx, b)
		bed.refused(err, "already exist") // Within a second it is the ID, and later the URL.
		_, err = client.AddLearner(bed.ctx, c)
		bed.refused(err, "too many learner members")
		bed.refused(client.Promote(bed.ctx, learner.ID), "in sync with leader")

		bed.boot(b, existing, "any", a, b)
		bed.eventually("the learner has its name", func() bool {
			started, _ := bed.cluster(a).At(b)
			return started.Name == name(b)
		})
		bed.want(bed.view(b).ID == first.ID && !bed.serves(b), "a learner is in the cluster, and serves nothing")
		bed.eventually("it is promoted", func() bool { return client.Promote(bed.ctx, learner.ID) == nil })
		bed.awaitServing(b)
		bed.want(bed.hasKey(b), "it has the data")
		bed.kill(b)
		bed.want(!bed.serves(a), "a voter counts towards the quorum")
	})
}

func TestAMemberThatWasNotAddedCannotJoin(t *testing.T) {
	onBoth(t, func(bed *testbed) {
		bed.found("token", a)
		bed.boot(b, existing, "token", a, b)
		bed.awaitExit(b)
	})
}

func TestADeadMemberMustGoBeforeAnotherComes(t *testing.T) {
	onBoth(t, func(bed *testbed) {
		first := bed.found("token", a, b, c)
		dead, _ := first.At(c)
		live, _ := first.At(b)
		bed.wipe(c)
		bed.awaitServing(a, b)
		client := bed.client(a)
		_, err := client.AddLearner(bed.ctx, "127.0.9.4")
		bed.refused(err, "unhealthy cluster")
		bed.refused(client.Remove(bed.ctx, live.ID), "unhealthy cluster")
		bed.eventually("the dead member is removed", func() bool { return client.Remove(bed.ctx, dead.ID) == nil })
		bed.refused(client.Remove(bed.ctx, dead.ID), "member not found")
		bed.want(bed.addLearner(a, c).ID != dead.ID, "a new member at that address has another ID")
	})
}

func TestARemovedMemberExitsWhenItComesBack(t *testing.T) {
	onBoth(t, func(bed *testbed) {
		removed, _ := bed.found("token", a, b, c).At(c)
		bed.kill(c)
		bed.awaitServing(a, b)
		client := bed.client(a)
		bed.eventually("the member is removed", func() bool { return client.Remove(bed.ctx, removed.ID) == nil })
		bed.resume(c)
		bed.awaitExit(c)
	})
}

func TestARunningMemberExitsWhenItIsRemovedAndTheLastOneStays(t *testing.T) {
	onBoth(t, func(bed *testbed) {
		first := bed.found("token", a, b)
		last, _ := first.At(a)
		leaving, _ := first.At(b)
		client := bed.client(a)
		bed.eventually("the member is removed", func() bool { return client.Remove(bed.ctx, leaving.ID) == nil })
		bed.awaitExit(b)
		bed.awaitServing(a)
		bed.refused(client.Remove(bed.ctx, last.ID), "not enough started members")
	})
}

func TestTheRestartLockHasOneHolder(t *testing.T) {
	onBoth(t, func(bed *testbed) {
		bed.found("token", a)
		first, second := bed.client(a), bed.client(a)
		lock, err := first.TryLock(bed.ctx)
		bed.check(err)
		_, err = second.TryLock(bed.ctx)
		bed.want(errors.Is(err, etcd.ErrLocked), "it is refused to a second")
		lock.Release()
		lock, err = second.TryLock(bed.ctx)
		bed.check(err)
		second.Close()
		<-lock.Lost
		_, err = first.TryLock(bed.ctx)
		bed.want(errors.Is(err, etcd.ErrLocked), "it outlasts a client that has not released it")
	})
}
