package fake

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/mod/semver"

	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
)

const defaultQuota = 2 << 30

// etcdServer is a running member.
type etcdServer struct {
	machine *Machine
	unit    string
	version string
	flags   flags
	// trust is read once. Its own certificates are read for each connection.
	trust chain

	wal
	database
	// first is the state that a first start has yet to write to its log.
	first   *etcdState
	started time.Time

	// leader is nil while it is not part of a quorum, which it has been since joined.
	leader *etcdServer
	joined time.Time
	// listening is true once it has been part of a quorum. Only then does it answer clients.
	listening bool
}

func (e *etcdServer) dir() string { return e.flags["data-dir"] }

func (e *etcdServer) peerIdentity() identity {
	return identity{e.trust, e.machine.chain(e.flags["peer-cert-file"])}
}

func (e *etcdServer) serverIdentity() identity {
	return identity{e.trust, e.machine.chain(e.flags["cert-file"])}
}

func (e *etcdServer) quota() int64 {
	quota, _ := strconv.ParseInt(e.flags["quota-backend-bytes"], 10, 64)
	return cmp.Or(quota, defaultQuota)
}

// serves reports whether the member answers requests that need a quorum.
func (e *etcdServer) serves() bool { return e != nil && e.leader != nil && e.state.votes(e.member) }

// view is the member list as the member itself has it.
func (e *etcdServer) view() etcd.Cluster {
	return etcd.Cluster{ID: etcd.FormatID(e.cluster), Members: slices.Clone(cmp.Or(e.first, e.state).members)}
}

func (m *Machine) startEtcd(u *unit, environment map[string]string) error {
	e := &etcdServer{machine: m, unit: u.name, version: u.program.Version, flags: u.file.flags, started: m.world.now}
	e.trust = m.chain(e.flags["peer-trusted-ca-file"])
	if len(e.trust) == 0 || len(e.peerIdentity().own) == 0 || len(e.serverIdentity().own) == 0 {
		return errors.New("cannot read a certificate: no such file or directory")
	}
	if m.listens(etcd.PeerPort) {
		return errors.New("listen tcp: bind: address already in use")
	}
	var err error
	if m.disk.Exists(e.dir() + walFile) {
		err = e.resume()
	} else {
		err = e.bootstrap(environment)
	}
	if err == nil {
		m.etcd = e
	}
	return err
}

// resume starts a member that has a log, which ignores the initial cluster.
func (e *etcdServer) resume() (err error) {
	e.wal = memfs.Parse(e.machine.disk, e.dir()+walFile, parseWAL)
	if e.member == 0 {
		return errors.New("failed to read WAL, cannot be repaired")
	}
	if e.database, err = e.machine.readDatabase(e.dir() + databaseFile); err != nil {
		return err
	}
	if e.wasRemoved() {
		return errRemoved
	}
	return e.checkVersion(e.state)
}

func (e *etcdServer) checkVersion(s *etcdState) error {
	if semver.Compare(semver.MajorMinor(e.version), s.version) < 0 {
		return fmt.Errorf("invalid downgrade; server version %s is lower than cluster version %s", e.version, s.version)
	}
	return nil
}

func (e *etcdServer) bootstrap(environment map[string]string) error {
	m, w := e.machine, e.machine.world
	alone := e.flags["name"] + "=" + etcd.PeerURL(m.Address)
	members, cluster := w.staticCluster(
		cmp.Or(environment["ETCD_INITIAL_CLUSTER"], alone), environment["ETCD_INITIAL_CLUSTER_TOKEN"])
	self, listed := etcd.Cluster{Members: members}.At(m.Address)
	if !listed || self.Name != e.flags["name"] {
		return errors.New("couldn't find the local name in the initial cluster configuration")
	}
	var err error
	if environment["ETCD_INITIAL_CLUSTER_STATE"] == "existing" {
		err = e.joinExisting(members)
	} else {
		err = e.startNew(members, wal{cluster, self.ID})
	}
	if err != nil {
		return err
	}
	e.state = w.keep(etcdState{birth: e.first.birth})
	m.disk.Put(e.dir()+walFile, e.wal.String())
	m.disk.Put(e.dir()+databaseFile, e.database.String())
	return nil
}

// firstPeer returns the first of the other members whose peer port answers, or nil.
func (e *etcdServer) firstPeer(members []etcd.Member) *etcdServer {
	for _, member := range members {
		other := e.machine.reach(member.Address())
		if other != nil && other.etcd != nil && e.connects(other.etcd) {
			return other.etcd
		}
	}
	return nil
}

func (e *etcdServer) startNew(members []etcd.Member, self wal) error {
	w := e.machine.world
	e.wal = self
	if peer := e.firstPeer(members); peer != nil {
		if known, _ := peer.state.member(self.member); len(known.ClientURLs) > 0 {
			return fmt.Errorf("member %x has already been bootstrapped", self.member)
		}
		if peer.cluster == self.cluster { // They are starting together.
			e.first = w.keep(etcdState{birth: peer.state.birth, index: 1, revision: 1, members: members})
			return nil
		}
	}
	w.births++
	e.first = w.keep(etcdState{birth: w.births, index: 1, revision: 1, members: members})
	w.emit(Born{Machine: e.machine, Data: database{state: e.first}.describe(self.cluster)})
	return nil
}

func (e *etcdServer) joinExisting(members []etcd.Member) error {
	peer := e.firstPeer(members)
	if peer == nil {
		return errors.New("cannot fetch cluster info from peer urls")
	}
	existing := peer.view()
	unknown := func(m etcd.Member) bool {
		_, known := existing.At(m.Address())
		return !known
	}
	if len(existing.Members) != len(members) || slices.ContainsFunc(members, unknown) {
		return errors.New("error validating peerURLs: member count is unequal")
	}
	if err := e.checkVersion(peer.state); err != nil {
		return err
	}
	self, _ := existing.At(e.machine.Address)
	if len(self.ClientURLs) > 0 {
		return errors.New("panic: tocommit is out of range. Was the raft log corrupted, truncated, or lost?")
	}
	e.wal = wal{peer.cluster, self.ID}
	e.first = peer.state
	e.flaw = peer.flaw
	return nil
}
