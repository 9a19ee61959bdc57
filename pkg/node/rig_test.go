package node

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

const (
	etcdDir   = "/var/lib/etcd"
	backupDir = "/var/backups/kubeferry"
)

// rig is a site on fake hosts, with an operator who runs the real commands there.
// Whatever a test does with it, the guarantees are watched.
type rig struct {
	t     *testing.T
	world *fake.World
	guard *guard

	site *siteFolder
	// nodes are those that should be in the cluster. One that is off is gone for good, once the rig settles.
	nodes []cluster.Node
	gone  []*fake.Machine
	// bundle is the one that the operator has installed, and target that of the last upgrade.
	bundle, target string
	// backup is the latest that the operator has taken away, and backupBundle what the cluster ran then.
	backup, backupBundle string
	restores             int
	// givesUp has the operator abort an upgrade where going on is offered too.
	givesUp bool
	// correctsKits has the operator give an upgrade the current kits.
	correctsKits bool
	// spared are the nodes whose removal failed, which the operator lets take pods again.
	spared []string
	// rotating is true until every node has taken the site's stage of CA rotation.
	rotating bool

	mu      sync.Mutex
	history []string
	// details are the commands' own output, by the place of their ends in history.
	details map[int]string
}

func newRig(t *testing.T, world *fake.World) *rig {
	r := &rig{t: t, world: world, bundle: baseBundle, details: map[int]string{}}
	r.guard = newGuard(r)
	world.Observe = r.guard.observe
	world.Installer = func(ctx context.Context, h host.Host, args []string, log io.Writer) error {
		c := parseCommandLine(args)
		c.opts.Progress = log
		_, err := c.run(ctx, h)
		return err
	}
	world.BundleService = bundleService
	return r
}

// blank returns a rig with fresh machines and their kits.
func blank(t *testing.T, f clusterFile) *rig {
	r := newRig(t, fake.NewWorld())
	r.site = noSite.create(f)
	r.nodes = slices.Clone(f.nodes)
	for _, n := range f.nodes {
		r.world.Add(n.Name, n.Address)
	}
	return r
}

// install is made by the first test that needs it, in that test's own bubble.
type install struct {
	once sync.Once
	rig  *rig
}

var installs sync.Map

// installed returns a rig whose cluster runs, and has some writes and a backup. It is a copy of one that is made once.
func installed(t *testing.T, shape *topology) *rig {
	stored, _ := installs.LoadOrStore(shape, &install{})
	first := stored.(*install)
	first.once.Do(func() {
		r := blank(t, clusterFile{nodes: shape.nodes})
		r.mustAll("up base --kit KITS", r.machines()...)
		r.settle()
		r.write()
		r.takeBackup(r.machines(cluster.Etcd)[0])
		r.write()
		r.world.CatchUp()
		first.rig = r
	})
	original := first.rig
	r := newRig(t, original.world.Clone())
	r.site = original.site
	r.nodes = slices.Clone(original.nodes)
	r.backup = original.backup
	r.backupBundle = original.backupBundle
	r.guard.inherit(original.guard)
	return r
}

// scenario runs a test on a running cluster, and prints its history if it fails.
func scenario(t *testing.T, shape *topology, test func(*rig)) {
	t.Helper()
	scenarioOn(t, func(t *testing.T) *rig { return installed(t, shape) }, test)
}

func scenarioOn(t *testing.T, start func(*testing.T) *rig, test func(*rig)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := start(t)
		defer func() {
			if t.Failed() {
				r.printHistory(true)
			}
		}()
		test(r)
	})
}

func (r *rig) logf(format string, args ...any) {
	r.logDetails("", format, args...)
}

func (r *rig) logDetails(details, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.details[len(r.history)] = details
	r.history = append(r.history, time.Now().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

func (r *rig) printHistory(withDetails bool) {
	var text strings.Builder
	for i, line := range r.history {
		text.WriteString("\n" + strings.ReplaceAll(line, "\n", "\n               "))
		for detail := range strings.Lines(r.details[i]) {
			if withDetails {
				text.WriteString("\n                 | " + strings.TrimRight(detail, "\n"))
			}
		}
	}
	r.t.Log(text.String())
}

// failf reports a broken guarantee, and marks its place in the history.
func (r *rig) failf(format string, args ...any) {
	r.t.Helper()
	r.logf("FAILED: "+format, args...)
	r.t.Errorf(format, args...)
}

// machine returns that of a node.
func (r *rig) machine(name string) *fake.Machine {
	for _, m := range slices.Backward(r.world.Machines()) {
		if m.Name == name {
			return m
		}
	}
	return nil
}

// machines lists those of the nodes that are not gone, and have one of the roles if any are given.
func (r *rig) machines(roles ...cluster.Role) (list []*fake.Machine) {
	for _, n := range r.nodes {
		if m := r.machine(n.Name); (len(roles) == 0 || n.Has(roles...)) && !slices.Contains(r.gone, m) {
			list = append(list, m)
		}
	}
	return list
}

func (r *rig) has(m *fake.Machine, roles ...cluster.Role) bool {
	return slices.Contains(r.machines(roles...), m)
}

// bundleOn returns the name of the bundle whose installer a machine has, or "".
func bundleOn(m *fake.Machine) string {
	var installer fake.Program
	_ = json.Unmarshal([]byte(m.Text(config.Bin+"nodeinstall")), &installer) // It may have none.
	return installer.Version
}

// settle lets the programs and the agents do what they do by themselves.
func (r *rig) settle() {
	time.Sleep(6 * time.Second)
	r.start(r.agentRounds(0)...)
	time.Sleep(2 * time.Second)
}

func (r *rig) agentRounds(delay time.Duration) (rounds []order) {
	for _, m := range r.world.Machines() {
		if m.Runs(config.Agent) {
			rounds = append(rounds, order{machine: m, line: agentRound, delay: delay})
		}
	}
	return rounds
}

// write stores a key through the API, if that takes it.
func (r *rig) write() bool {
	key := fmt.Sprintf("/written/%d", time.Now().UnixNano())
	birth, err := r.world.Write(key)
	if err == nil {
		r.guard.acknowledged(key, birth)
	}
	time.Sleep(time.Millisecond)
	return err == nil
}

// takeBackup has a member write one, of which the operator keeps a copy elsewhere.
func (r *rig) takeBackup(m *fake.Machine) { r.run(m, "etcd backup") }

// editSite changes cluster.yaml, and runs `site create`.
func (r *rig) editSite(edit func(*clusterFile)) {
	f := r.site.clusterFile
	f.nodes = slices.Clone(f.nodes)
	edit(&f)
	r.site = r.site.create(f)
}

func (r *rig) set(s setting) {
	r.logf("cluster.yaml now has %s", s)
	r.editSite(func(f *clusterFile) { f.setting = s })
}

// addNodes lists some nodes in place of those that were removed, and gives them fresh machines.
func (r *rig) addNodes(nodes ...cluster.Node) (machines []*fake.Machine) {
	for _, n := range nodes {
		r.logf("cluster.yaml now lists %s at %s", n.Name, n.Address)
		r.nodes = append(r.nodes, n)
		machines = append(machines, r.world.Add(n.Name, n.Address))
	}
	r.editSite(func(f *clusterFile) { f.nodes = slices.Clone(r.nodes) })
	return machines
}

// destroy turns a machine off for good.
func (r *rig) destroy(m *fake.Machine) {
	r.logf("%s is destroyed", m.Name)
	r.guard.endanger(m)
	m.PowerOff()
	r.gone = append(r.gone, m)
}

func (r *rig) reimage(m *fake.Machine) {
	r.logf("%s loses its disk, and gets a fresh operating system", m.Name)
	r.guard.endanger(m)
	m.Reimage()
	r.guard.forget(m)
}

// damage changes a machine's disk while it is off.
func (r *rig) damage(m *fake.Machine, what string, change func(*memfs.Tree)) {
	r.logf("%s reboots with %s", m.Name, what)
	r.guard.endanger(m)
	m.PowerOff()
	m.Edit(change)
	m.Boot()
}

func (r *rig) loseEtcdData(m *fake.Machine) {
	r.damage(m, "no etcd data", func(disk *memfs.Tree) { disk.Delete(etcdDir + "/member") })
}

func (r *rig) corruptEtcdData(m *fake.Machine) {
	r.damage(m, "a corrupt etcd database", func(disk *memfs.Tree) { truncate(disk, etcdDir+"/member/snap/db") })
}

func truncate(disk *memfs.Tree, file string) {
	if text := disk.Text(file); text != "" {
		disk.Put(file, text[:min(2, len(text))])
	}
}
