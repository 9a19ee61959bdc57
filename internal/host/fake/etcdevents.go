package fake

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
)

const eventsUnit = "etcd-events.service"

// eventsServer is a running member of the events cluster. That is only ever restored, so the model has no log or keys.
type eventsServer struct {
	version string
	flags   flags
	trust   chain

	token     string
	revision  int64
	addresses []string
	// listening is true once it has been part of a quorum.
	listening bool
}

const (
	eventsWAL      = "events %s %d %s\n"
	eventsDatabase = "cluster version %s\n"
)

// restoreEvents is `etcdutl snapshot restore` for an events member.
func (m *Machine) restoreEvents(given flags) error {
	dir := given["data-dir"]
	if len(m.disk.Files(dir)) > 0 {
		return fmt.Errorf("data-dir %q not empty or could not be read", dir)
	}
	var addresses []string
	for entry := range strings.SplitSeq(given["initial-cluster"], ",") {
		_, url, _ := strings.Cut(entry, "=")
		address, _ := splitURL(url)
		addresses = append(addresses, address)
	}
	var revision int64
	if _, err := fmt.Sscan(given["bump-revision"], &revision); err != nil {
		return err
	}
	token := given["initial-cluster-token"]
	log := fmt.Sprintf(eventsWAL, token, revision, strings.Join(addresses, ","))
	if token == m.servedEvents { // Its leader would find that it has forgotten its log.
		log = "tocommit is out of range"
	}
	m.disk.Put(dir+walFile, log)
	m.disk.Put(dir+databaseFile, fmt.Sprintf(eventsDatabase, "v3.0"))
	return nil
}

func (m *Machine) startEvents(u *unit) error {
	if m.eventsPortTaken {
		return errors.New("listen tcp: bind: address already in use")
	}
	e := &eventsServer{version: u.program.Version, flags: u.file.flags}
	e.trust = m.chain(e.flags["peer-trusted-ca-file"])
	dir := e.flags["data-dir"]
	var addresses, version string
	if _, err := fmt.Sscanf(m.disk.Text(dir+walFile), eventsWAL, &e.token, &e.revision, &addresses); err != nil {
		return errors.New("failed to read WAL, cannot be repaired")
	}
	if _, err := fmt.Sscanf(m.disk.Text(dir+databaseFile), eventsDatabase, &version); err != nil {
		return errors.New("panic: failed to open database: invalid database")
	}
	if semver.Compare(semver.MajorMinor(e.version), version) < 0 {
		return fmt.Errorf("invalid downgrade; server version %s is lower than cluster version %s", e.version, version)
	}
	e.addresses = strings.Split(addresses, ",")
	m.events = e
	return nil
}

func (m *Machine) eventsIdentity(certificateFlag string) identity {
	return identity{m.events.trust, m.chain(m.events.flags[certificateFlag])}
}

// eventsPeers returns the members of its own cluster that a machine's member connects to, itself included.
func (m *Machine) eventsPeers() (peers []*eventsServer) {
	const peer = "peer-cert-file"
	for _, address := range m.events.addresses {
		other := m.reach(address)
		if other == nil || other.events == nil || other.events.token != m.events.token {
			continue
		}
		if other == m || m.world.handshake(m.eventsIdentity(peer), other.eventsIdentity(peer)) {
			peers = append(peers, other.events)
		}
	}
	return peers
}

func (m *Machine) servesEvents() bool {
	return m.events != nil && len(m.eventsPeers()) > len(m.events.addresses)/2
}

// runEvents raises the cluster's version once every member has it.
func (m *Machine) runEvents() {
	if !m.servesEvents() {
		return
	}
	m.events.listening = true
	m.servedEvents = m.events.token
	peers := m.eventsPeers()
	oldest := slices.MinFunc(peers, func(a, b *eventsServer) int { return semver.Compare(a.version, b.version) })
	file := m.events.flags["data-dir"] + databaseFile
	raised := fmt.Sprintf(eventsDatabase, semver.MajorMinor(oldest.version))
	if old := m.disk.Text(file); len(peers) == len(m.events.addresses) && len(old) == len(raised) && old < raised {
		m.disk.Put(file, raised)
	}
}

func isEventsAddress(address string) bool {
	return strings.HasSuffix(address, ":"+etcd.EventsClientPort)
}

// dialEvents returns the machine whose events member answers clients at ADDRESS:PORT.
func (m *Machine) dialEvents(caller identity, hostPort string) (*Machine, error) {
	other, err := m.dial(splitURL(hostPort))
	if err != nil {
		return nil, err
	}
	if other.events == nil || !other.events.listening || !m.world.handshake(caller, other.eventsIdentity("cert-file")) {
		return nil, errNoAnswer
	}
	return other, nil
}

// askEvents stands in for both Serves and Status.
func (c *etcdClient) askEvents(address string) (etcd.Status, error) {
	other, err := c.Machine.dialEvents(c.caller, address)
	if err != nil {
		return etcd.Status{}, err
	}
	if !other.servesEvents() {
		return etcd.Status{}, etcd.ErrNoQuorum
	}
	return etcd.Status{Version: other.events.version, Revision: other.events.revision}, nil
}

// eventsURLs returns the servers that an API server is told to store events in.
func (p *staticPod) eventsURLs() []string {
	first, _, _ := strings.Cut(p.spec.flags["etcd-servers-overrides"], ",")
	if urls, found := strings.CutPrefix(first, "/events#"); found {
		return strings.Split(urls, ";")
	}
	return nil
}

// reachesEvents reports whether an API server could start. Once it has, it goes on without its events.
func (m *Machine) reachesEvents(p *staticPod) bool {
	urls := p.eventsURLs()
	return urls == nil || slices.ContainsFunc(urls, func(url string) bool {
		_, err := m.dialEvents(p.credentials.identity, url)
		return err == nil
	})
}

// EventsTruth is how a machine really stands towards the events cluster.
type EventsTruth struct {
	// Token, Version and Members are those of its running member.
	Token, Version string
	Members        int
	Serves         bool
	// Pointed is true if its API server runs with the events cluster, and Stores if that answers it.
	Pointed, Stores bool
}

// EventsTruth returns how the machine really stands.
func (m *Machine) EventsTruth() (t EventsTruth) {
	m.world.look(func() {
		if e := m.events; e != nil {
			t = EventsTruth{Token: e.token, Version: e.version, Members: len(e.addresses), Serves: m.servesEvents()}
		}
		if p := m.staticPods[apiServer]; p.runs() {
			t.Pointed = p.eventsURLs() != nil
			t.Stores = slices.ContainsFunc(p.eventsURLs(), func(url string) bool {
				other, err := m.dialEvents(p.credentials.identity, url)
				return err == nil && other.servesEvents()
			})
		}
	})
	return t
}

// TakeEventsPort has another program hold the events member's port from that member's next start on.
func (m *Machine) TakeEventsPort(taken bool) { m.world.edit(func() { m.eventsPortTaken = taken }) }
