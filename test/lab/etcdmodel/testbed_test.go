//go:build e2e

// Package etcdmodel holds the fake's model of etcd to the real program: each scenario runs on both.
// It needs no root and no lab host, only the lab's build of etcd.
package etcdmodel

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/pki"
)

// machines runs etcd's programs at some addresses, each with a folder of its own.
type machines interface {
	// start runs etcd once. Nothing starts it again if it exits.
	start(address string, args, environment []string)
	kill(address string)
	runs(address string) bool
	etcdutl(address string, args ...string) error
	dir(address string) string
	write(address, file string, data []byte)
	remove(address, file string)
	rename(address, from, to string)
	peers() host.Peers
}

// The members' addresses, and the values of --initial-cluster-state.
const (
	a, b, c = "127.0.9.1", "127.0.9.2", "127.0.9.3"

	fresh    = "new"
	existing = "existing"
)

var addresses = []string{a, b, c}

type testbed struct {
	machines
	t        *testing.T
	ctx      context.Context
	identity pki.Identity
}

// onBoth runs a scenario on the model and on real processes.
func onBoth(t *testing.T, scenario func(*testbed)) {
	t.Run("model", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { scenario(newTestbed(t, newModel(t))) })
	})
	t.Run("real", func(t *testing.T) { scenario(newTestbed(t, newProcesses(t))) })
}

func newTestbed(t *testing.T, m machines) *testbed {
	bed := &testbed{machines: m, t: t, ctx: t.Context()}
	ca, err := pki.NewAuthority("etcd")
	bed.check(err)
	// Connections between loopback addresses come from 127.0.0.1, which a peer's certificate must name.
	pair, err := ca.Issue(pki.Request{Name: "member", Hosts: []string{a, b, c, "127.0.0.1"}}, time.Hour)
	bed.check(err)
	bed.identity = pki.Identity{Trust: ca.Cert, Pair: pair}
	for _, address := range addresses {
		m.write(address, "ca.crt", ca.Cert)
		m.write(address, "member.crt", pair.Cert)
		m.write(address, "member.key", pair.Key)
	}
	return bed
}

func (bed *testbed) check(err error) {
	bed.t.Helper()
	if err != nil {
		bed.t.Fatal(err)
	}
}

func (bed *testbed) want(holds bool, what string) {
	bed.t.Helper()
	if !holds {
		bed.t.Fatalf("want that %s", what)
	}
}

// refused checks that etcd has answered with an error that has a text.
func (bed *testbed) refused(err error, text string) {
	bed.t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		bed.t.Fatalf("got the error %v, want one with %q", err, text)
	}
}

// eventually polls, as real members take a moment to find each other.
func (bed *testbed) eventually(what string, holds func() bool) {
	bed.t.Helper()
	polls := time.Tick(100 * time.Millisecond)
	for deadline := time.Now().Add(time.Minute); !holds(); <-polls {
		bed.want(time.Now().Before(deadline), what)
	}
}

func name(address string) string { return "m" + address[len(address)-1:] }

func initialCluster(members []string) string {
	var entries []string
	for _, address := range members {
		entries = append(entries, name(address)+"="+etcd.PeerURL(address))
	}
	return strings.Join(entries, ",")
}

// boot starts a member with the settings that count only if it has no data.
func (bed *testbed) boot(address, state, token string, members ...string) {
	dir := bed.dir(address)
	args := []string{
		"--name=" + name(address),
		"--data-dir=" + dir + "/data",
		"--listen-client-urls=" + etcd.ClientURL(address),
		"--advertise-client-urls=" + etcd.ClientURL(address),
		"--listen-peer-urls=" + etcd.PeerURL(address),
		"--initial-advertise-peer-urls=" + etcd.PeerURL(address),
	}
	for _, prefix := range []string{"--", "--peer-"} {
		args = append(args,
			prefix+"cert-file="+dir+"/member.crt",
			prefix+"key-file="+dir+"/member.key",
			prefix+"trusted-ca-file="+dir+"/ca.crt",
			prefix+"client-cert-auth=true")
	}
	bed.start(address, args, []string{
		"ETCD_INITIAL_CLUSTER=" + initialCluster(members),
		"ETCD_INITIAL_CLUSTER_STATE=" + state,
		"ETCD_INITIAL_CLUSTER_TOKEN=" + token,
	})
}

// resume starts a member as a node's unit does after its first start.
func (bed *testbed) resume(address string) { bed.boot(address, existing, "none", address) }

// found starts a cluster, and returns it once every member serves.
func (bed *testbed) found(token string, members ...string) etcd.Cluster {
	bed.t.Helper()
	for _, address := range members {
		bed.boot(address, fresh, token, members...)
	}
	bed.awaitServing(members...)
	return bed.cluster(members[0])
}

func (bed *testbed) wipe(address string) {
	bed.kill(address)
	bed.remove(address, "data")
}

func (bed *testbed) client(members ...string) etcd.Client {
	client, err := bed.peers().Etcd(bed.identity, members...)
	bed.check(err)
	bed.t.Cleanup(client.Close)
	return client
}

func (bed *testbed) serves(address string) bool {
	return bed.client(address).Serves(bed.ctx, address) == nil
}

func (bed *testbed) awaitServing(members ...string) {
	bed.t.Helper()
	for _, address := range members {
		bed.eventually(address+" serves", func() bool { return bed.serves(address) })
	}
}

func (bed *testbed) awaitExit(address string) {
	bed.t.Helper()
	bed.eventually(address+" exits", func() bool { return !bed.runs(address) })
}

func (bed *testbed) cluster(address string) etcd.Cluster {
	bed.t.Helper()
	cluster, err := bed.client(address).Cluster(bed.ctx)
	bed.check(err)
	return cluster
}

// view returns what a member's peer port says, once it answers.
func (bed *testbed) view(address string) (view *etcd.Cluster) {
	bed.t.Helper()
	bed.eventually("the peer port of "+address+" lists members", func() bool {
		view = bed.peers().AskPeerPort(bed.ctx, bed.identity, address).Running
		return view != nil && len(view.Members) > 0
	})
	return view
}

func (bed *testbed) hasKey(address string) bool {
	bed.t.Helper()
	found, err := bed.client(address).List(bed.ctx, "key")
	bed.check(err)
	return len(found) > 0
}

// addLearner tries until the members have been connected for long enough.
func (bed *testbed) addLearner(via, address string) etcd.Member {
	bed.t.Helper()
	client := bed.client(via)
	var added etcd.Cluster
	bed.eventually("the learner is added", func() bool {
		var err error
		added, err = client.AddLearner(bed.ctx, address)
		return err == nil
	})
	learner, _ := added.At(address)
	return learner
}
