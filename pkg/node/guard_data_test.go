package node

import (
	"maps"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/internal/node/backup"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

func (g *guard) acknowledged(key string, birth int) {
	g.locked(func() {
		if birth >= g.newest { // Otherwise a restore or a recovery that is under way gives it up.
			g.writes[key] = birth
		}
	})
}

// endanger notes that a machine is about to lose its copy of the data.
func (g *guard) endanger(m *fake.Machine) {
	birth := m.StoredData(etcdDir).Birth
	g.locked(func() { g.broken[birth] = true })
}

// born allows a new cluster only where the operator has asked for one, and gives up the writes that it lacks.
func (g *guard) born(e fake.Born) {
	r := g.rig
	name := e.Machine.Name
	if _, taken := g.births[e.Data.Cluster]; taken {
		r.failf("a new etcd cluster on %s has the ID of an earlier one", name)
	}
	g.births[e.Data.Cluster] = e.Data.Birth
	if e.By == nil {
		r.logf("etcd starts empty on %s", name)
		g.judgeEmptyStart(name, e.Data.Birth)
	} else if command := parseCommandLine(e.By.Args).name; command != "etcd restore" && command != "etcd recover" {
		r.failf("%s rebuilt etcd's data on %s", command, name)
	}
	g.newest = e.Data.Birth
	maps.DeleteFunc(g.writes, func(key string, _ int) bool { return e.Data.Keys[key] == "" })
}

// judgeEmptyStart does not count on a machine with a new disk to know of the old cluster.
func (g *guard) judgeEmptyStart(name string, birth int) {
	if g.members[name] {
		g.rig.failf("%s was a member, and started an empty etcd", name)
		return
	}
	for _, other := range slices.Sorted(maps.Keys(g.members)) {
		switch m := g.rig.machine(other); {
		case !g.members[other] || g.forced[name] || !g.rig.isListed(m):
		case g.traced[name]:
			g.unreset = append(g.unreset, m)
		default:
			g.unasked = birth
		}
	}
}

type deletedBackup struct {
	machine *fake.Machine
	path    string
	content []byte
}

func (g *guard) deleted(e fake.Deleted) {
	m := e.By.Machine
	for file, content := range e.Files {
		g.cure(m, file)
		switch {
		case strings.HasSuffix(file, ".backup"):
			g.deletedBackups = append(g.deletedBackups, deletedBackup{m, file, content})
		case strings.HasPrefix(file, eventsDir+"/"): // Events are disposable.
		case strings.HasSuffix(file, "/member/snap/db") && !strings.HasPrefix(file, etcdDir+"/restoring/"):
			g.rig.failf("%s on %s deleted etcd's data in %s", e.By.Args[0], m.Name, file)
		}
	}
}

// backupData describes the data in a backup. It is zero if that cannot be read.
func (r *rig) backupData(content string) fake.EtcdData {
	var snapshot strings.Builder
	if _, _, err := backup.Read(r.t.Context(), strings.NewReader(content), &snapshot); err != nil {
		return fake.EtcdData{}
	}
	return r.world.SnapshotData(snapshot.String())
}

// checkDeletions makes the judgements that need a look at the machines, which observe may not take.
func (g *guard) checkDeletions() {
	r := g.rig
	var backups []deletedBackup
	var unreset []*fake.Machine
	g.locked(func() {
		backups, g.deletedBackups = g.deletedBackups, nil
		unreset, g.unreset = g.unreset, nil
	})
	for _, b := range backups {
		lost := r.backupData(string(b.content))
		supersedes := func(file string) bool {
			kept := r.backupData(b.machine.Text(file))
			return kept.Birth == lost.Birth && kept.Revision >= lost.Revision && !kept.Flawed
		}
		if !lost.Flawed && !slices.ContainsFunc(b.machine.Files(backupDir), supersedes) {
			r.failf("%s deleted %s, and has no newer good backup of that cluster", b.machine.Name, b.path)
		}
	}
	for _, m := range unreset {
		if m.StoredData(etcdDir).Birth != 0 && m.StoredData(etcdDir).Birth < g.newest {
			r.failf("an empty etcd started, with no --new-cluster, while %s held the cluster's data", m.Name)
		}
	}
}

// salvageable lists the writes that no advice may give up: those in every copy
// of the data that is left, unless the operator has set out to restore a backup.
func (g *guard) salvageable() []string {
	holders := g.rig.holders()
	if len(holders) == 0 || g.rig.restores > 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(g.writes)), func(key string) bool {
		return slices.ContainsFunc(holders, func(m *fake.Machine) bool { return m.StoredData(etcdDir).Keys[key] == "" })
	})
}

// checkEnd judges a cluster whose every node says that it is well.
func (g *guard) checkEnd() {
	r := g.rig
	r.t.Helper()
	if faults := r.faults(); len(faults) > 0 {
		r.failf("every node says that all is well, but %s", strings.Join(faults, ", and "))
		return
	}
	if !r.write() {
		r.failf("every node says that all is well, but the API takes no write")
	}
	for _, m := range r.machines(cluster.Etcd) {
		data := m.Truth().Etcd
		for _, key := range slices.Sorted(maps.Keys(g.writes)) {
			// A rebuilt cluster may be lost before the members of the one before have joined it.
			abandoned := g.writes[key] > data.Birth && g.broken[g.writes[key]]
			if data.Keys[key] == "" && !abandoned {
				r.failf("%s lacks the acknowledged write %s", m.Name, key)
				return
			}
		}
	}
}
