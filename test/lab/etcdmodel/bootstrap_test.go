//go:build e2e

package etcdmodel

import (
	"bytes"
	"errors"
	"testing"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
)

func TestTheTokenAndTheMembersDecideTheIDs(t *testing.T) {
	onBoth(t, func(bed *testbed) {
		first := bed.found("token", a)
		bed.wipe(a)
		same := bed.found("token", a)
		bed.want(same.ID == first.ID && same.Members[0].ID == first.Members[0].ID, "one token gives the same IDs")
		bed.wipe(a)
		other := bed.found("another", a)
		bed.want(other.ID != first.ID && other.Members[0].ID != first.Members[0].ID, "another token gives other IDs")
	})
}

func TestOnlyAMemberWithDataStartsOnTheGuardsSettings(t *testing.T) {
	onBoth(t, func(bed *testbed) {
		first := bed.found("token", a)
		bed.check(bed.client(a).Put(bed.ctx, "key", "value"))
		bed.kill(a)
		bed.resume(a)
		bed.awaitServing(a)
		bed.want(bed.cluster(a).ID == first.ID && bed.hasKey(a), "it resumes its cluster")
		bed.wipe(a)
		bed.resume(a)
		bed.awaitExit(a)
	})
}

func TestAWipedMemberCannotBootstrapBesideItsPeers(t *testing.T) {
	onBoth(t, func(bed *testbed) {
		bed.found("token", a, b, c)
		bed.wipe(c)
		bed.boot(c, fresh, "token", a, b, c)
		bed.awaitExit(c)
	})
}

// This is the accident that a random token for each bootstrap prevents.
func TestAWipedMajorityStartsEmptyUnderTheSameID(t *testing.T) {
	onBoth(t, func(bed *testbed) {
		first := bed.found("token", a, b, c)
		bed.check(bed.client(a).Put(bed.ctx, "key", "value"))
		bed.kill(a)
		bed.wipe(b)
		bed.wipe(c)
		bed.boot(b, fresh, "token", a, b, c)
		bed.boot(c, fresh, "token", a, b, c)
		bed.awaitServing(b, c)
		bed.want(bed.cluster(b).ID == first.ID && !bed.hasKey(b), "an empty cluster has the old ID")
	})
}

func TestWithoutAQuorumOnlyThePeerPortAndTheStatusAnswer(t *testing.T) {
	onBoth(t, func(bed *testbed) {
		first := bed.found("token", a, b, c)
		bed.kill(b)
		bed.kill(c)
		client := bed.client(a)
		_, err := client.Cluster(bed.ctx)
		bed.want(errors.Is(err, etcd.ErrNoQuorum), "the member list needs a quorum")
		bed.want(bed.view(a).ID == first.ID, "the peer port answers")
		_, err = client.Status(bed.ctx, a)
		bed.check(err)

		bed.kill(a)
		bed.resume(a)
		bed.want(len(bed.view(a).Members) == 3, "the peer port answers after a restart")
		_, err = client.Status(bed.ctx, a)
		bed.want(err != nil, "a member that has had no quorum since its start gives no status")
		bed.resume(b)
		bed.awaitServing(a, b)
	})
}

func TestARestoredMemberIsANewClusterThatTheOldOnesStayOutOf(t *testing.T) {
	onBoth(t, func(bed *testbed) {
		first := bed.found("token", a, b, c)
		client := bed.client(a)
		bed.check(client.Put(bed.ctx, "key", "value"))
		var snapshot bytes.Buffer
		bed.check(client.Snapshot(bed.ctx, a, &snapshot))
		bed.write(a, "snapshot", snapshot.Bytes())
		bed.wipe(a)
		bed.kill(c)
		bed.check(bed.etcdutl(a, "snapshot", "restore", bed.dir(a)+"/snapshot",
			"--data-dir="+bed.dir(a)+"/restored",
			"--name="+name(a),
			"--initial-cluster="+initialCluster([]string{a}),
			"--initial-advertise-peer-urls="+etcd.PeerURL(a),
			"--initial-cluster-token=another",
			"--bump-revision=1000",
			"--mark-compacted"))
		bed.rename(a, "restored", "data")
		bed.resume(a)
		bed.awaitServing(a)

		restored := bed.cluster(a)
		bed.want(restored.ID != first.ID && len(restored.Members) == 1, "it is a new cluster of one")
		status, err := bed.client(a).Status(bed.ctx, a)
		bed.check(err)
		bed.want(bed.hasKey(a) && status.Revision > 1000, "it has the data, at a later revision")
		bed.want(!bed.serves(b) && bed.view(b).ID == first.ID, "an old member runs on by itself")
	})
}
