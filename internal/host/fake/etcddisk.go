package fake

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
)

// A member's files, below its data folder.
const (
	walFile      = "/member/wal/0.wal"
	databaseFile = "/member/snap/db"
	// snapshotHash ends a snapshot, and not a member's own file.
	snapshotHash = "sha256\n"
)

// wal is what a member's log says of who it is.
type wal struct{ cluster, member uint64 }

func (l wal) String() string { return fmt.Sprintf("wal %x %x\n", l.cluster, l.member) }

func parseWAL(data []byte) (l wal) {
	_, _ = fmt.Sscanf(string(data), "wal %x %x\n", &l.cluster, &l.member) // A damaged one names no member.
	return l
}

// database is a member's copy of the state.
type database struct {
	state *etcdState
	// flaw is not zero in a copy that has silently come to differ.
	flaw int
}

func (d database) String() string {
	return "db " + strconv.Itoa(d.state.number) + " " + strconv.Itoa(d.flaw) + "\n"
}

func (w *World) parseDatabase(text string) (database, error) {
	var number, flaw int
	if _, err := fmt.Sscanf(text, "db %d %d\n", &number, &flaw); err != nil || number >= len(w.states) {
		return database{}, errors.New("panic: failed to open database: invalid database")
	}
	return database{w.states[number], flaw}, nil
}

func (m *Machine) readDatabase(file string) (database, error) {
	return m.world.parseDatabase(m.disk.Text(file))
}

func (m *Machine) snapshotStatus(file string) ([]byte, error) {
	db, err := m.readDatabase(file)
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(nil, `{"revision":%d}`, db.state.revision), nil
}

// restoreSnapshot is `etcdutl snapshot restore`.
func (p *Process) restoreSnapshot(file string, given flags) error {
	m, w := p.Machine, p.world
	if given["initial-advertise-peer-urls"] == etcd.EventsPeerURL(m.Address) {
		return m.restoreEvents(given)
	}
	db, err := m.readDatabase(file)
	if err != nil {
		return err
	}
	if given["skip-hash-check"] != "true" && !strings.HasSuffix(m.disk.Text(file), snapshotHash) {
		return errors.New("snapshot missing hash but --skip-hash-check=false")
	}
	dir := given["data-dir"]
	if len(m.disk.Files(dir)) > 0 {
		return fmt.Errorf("data-dir %q not empty or could not be read", dir)
	}
	members, cluster := w.staticCluster(given["initial-cluster"], given["initial-cluster-token"])
	self, listed := etcd.Cluster{Members: members}.At(m.Address)
	if !listed {
		return errors.New("--initial-cluster does not list this member")
	}
	bump, _ := strconv.ParseInt(given["bump-revision"], 10, 64)
	w.births++
	state := *db.state
	state.birth = w.births
	state.index = 1
	state.members = members
	state.removed = nil
	state.revision += bump
	if given.has("mark-compacted") {
		state.compacted = state.revision
	}
	restored := database{state: w.keep(state)}
	m.disk.Put(dir+walFile, wal{cluster, self.ID}.String())
	m.disk.Put(dir+databaseFile, restored.String())
	w.emit(Born{Machine: m, Data: restored.describe(cluster), By: p})
	return nil
}

// staticCluster derives IDs as etcd does: a member's from its URL and the token, and the cluster's from those.
func (w *World) staticCluster(initialCluster, token string) (members []etcd.Member, cluster uint64) {
	var ids []string
	for entry := range strings.SplitSeq(initialCluster, ",") {
		name, url, _ := strings.Cut(entry, "=")
		members = append(members, etcd.Member{ID: w.id(url, token), Name: name, PeerURLs: []string{url}})
		ids = append(ids, etcd.FormatID(w.id(url, token)))
	}
	slices.Sort(ids)
	return members, w.id(ids...)
}
