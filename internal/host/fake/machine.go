package fake

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
)

// Machine is one host.
type Machine struct {
	Name, Address string

	world      *World
	disk       *memfs.Tree
	on, cutOff bool
	slowEtcd   bool
	blocksLink bool
	// etcdDelay is how long etcd runs before it opens or makes its log.
	etcdDelay time.Duration
	// failsToUnpack has containerd name the images that it imports, and then fail.
	failsToUnpack   bool
	eventsPortTaken bool
	// servedEvents is the token of the last events cluster that it served, which the other members remember.
	servedEvents string

	// The rest is lost with the power.
	processes  []*Process
	locks      map[string]*Process
	announcer  *announcer
	units      []*unit
	routes     []host.Route
	denied     []netip.Prefix
	virtual    virtualAddress
	bridge     string
	etcd       *etcdServer
	events     *eventsServer
	kubelet    *kubelet
	staticPods map[string]*staticPod
	pods       map[string]pod
}

// Add returns a new machine that runs a fresh operating system.
func (w *World) Add(name, address string) *Machine {
	m := &Machine{Name: name, Address: address, world: w, disk: freshDisk()}
	w.edit(func() {
		w.machines = append(w.machines, m)
		m.boot()
	})
	return m
}

func freshDisk() *memfs.Tree {
	files := memfs.New()
	files.Put("/etc/hosts", "127.0.0.1 localhost\n")
	for _, dir := range []string{unitDir + "multi-user.target.wants", "/usr/local/bin", "/var/lib", "/opt", "/root"} {
		_ = files.MkdirAll(dir, 0o755) // Nothing is in the way.
	}
	return files
}

func (m *Machine) clone(w *World) *Machine {
	copied := *m
	copied.world = w
	copied.disk = m.disk.Clone()
	copied.locks = map[string]*Process{}
	copied.routes = slices.Clone(m.routes)
	copied.pods = maps.Clone(m.pods)
	copied.processes = nil
	copied.units = nil
	for _, u := range m.units {
		copied.units = append(copied.units, new(*u))
	}
	copied.staticPods = map[string]*staticPod{}
	for name, p := range m.staticPods {
		copied.staticPods[name] = new(*p)
	}
	if m.events != nil {
		copied.events = new(*m.events)
	}
	if m.kubelet != nil {
		copied.kubelet = new(*m.kubelet)
	}
	if m.etcd != nil {
		copied.etcd = new(*m.etcd)
		copied.etcd.machine = &copied
	}
	return &copied
}

func (m *Machine) boot() {
	if m.on {
		return
	}
	m.on = true
	m.locks = map[string]*Process{}
	m.staticPods = map[string]*staticPod{}
	m.pods = map[string]pod{}
	m.bootKernel()
	m.bootUnits()
}

func (m *Machine) powerOff() {
	for _, p := range slices.Clone(m.processes) {
		p.die()
	}
	m.on = false
	m.units = nil
	m.routes = nil
	m.denied = nil
	m.virtual = virtualAddress{}
	m.bridge = ""
	m.etcd = nil
	m.events = nil
	m.kubelet = nil
	m.staticPods = nil
	m.pods = nil
	for _, volatile := range []string{"/run", "/proc", "/sys"} {
		m.disk.Delete(volatile)
	}
	m.world.regroup()
	m.world.touch()
}

// Boot starts a machine that is off.
func (m *Machine) Boot() { m.world.edit(m.boot) }

// PowerOff cuts the power.
func (m *Machine) PowerOff() { m.world.edit(m.powerOff) }

// Reboot cuts the power, and starts the machine again.
func (m *Machine) Reboot() {
	m.PowerOff()
	m.Boot()
}

// Reimage loses all that is on the disk, and starts a fresh operating system.
func (m *Machine) Reimage() {
	m.world.edit(func() {
		m.powerOff()
		m.disk = freshDisk()
		m.boot()
	})
}

// Edit lets a function change the disk, as an administrator or an accident would.
func (m *Machine) Edit(change func(*memfs.Tree)) { m.world.edit(func() { change(m.disk) }) }

// Text returns a file's content, or "".
func (m *Machine) Text(name string) (text string) {
	m.world.look(func() { text = m.disk.Text(name) })
	return text
}

// Files lists the files at or below a path.
func (m *Machine) Files(name string) (files []string) {
	m.world.look(func() { files = m.disk.Files(name) })
	return files
}

// SlowEtcd has the requests that this machine's processes make of etcd time out, though etcd works.
func (m *Machine) SlowEtcd(slow bool) { m.world.edit(func() { m.slowEtcd = slow }) }

// DelayEtcd has etcd's unit active for a while before etcd opens or makes its log, as Type=exec allows.
func (m *Machine) DelayEtcd(delay time.Duration) { m.world.edit(func() { m.etcdDelay = delay }) }

// FailToUnpack has containerd name the images that it imports, and then fail.
func (m *Machine) FailToUnpack(fail bool) { m.world.edit(func() { m.failsToUnpack = fail }) }

// reach returns the machine at an address, or nil if packets do not get there.
func (m *Machine) reach(address string) *Machine {
	if address == "127.0.0.1" {
		return m
	}
	if other := m.world.at(address); other != nil && other.cutOff == m.cutOff {
		return other
	}
	return m.reachVirtual(address)
}
