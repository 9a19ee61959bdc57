package fake

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
)

// EtcdData describes one copy of etcd's data.
type EtcdData struct {
	Cluster string
	// Birth counts the bootstrap or rebuild that it descends from. It is zero if there is no data.
	Birth    int
	Revision int64
	Members  []etcd.Member
	Alarms   []etcd.Alarm
	// Keys must not be changed.
	Keys map[string]string
	// Flawed is true if it has silently come to differ from the other copies.
	Flawed bool
}

func (d database) describe(cluster uint64) EtcdData {
	s := d.state
	return EtcdData{etcd.FormatID(cluster), s.birth, s.revision, s.members, s.alarms, s.keys, d.flaw != 0}
}

// Truth is how a machine really fares, whatever its own programs would say.
type Truth struct {
	// Etcd is the data of its running member, and Serves says whether that is a voter with a quorum.
	Etcd   EtcdData
	Serves bool
	// API is true if its API server is ready, and Controllers if its controller manager and scheduler reach that.
	API, Controllers bool
	// Node is true if its kubelet reports for a Node that is Ready, and Pods if new pods would start and find DNS.
	Node, Pods, Cordoned bool
	// Versions are those of its running etcd, API server and kubelet, by their programs' names.
	Versions map[string]string
}

// Truth returns how the machine really fares.
func (m *Machine) Truth() Truth {
	t := Truth{Versions: map[string]string{}}
	m.world.look(func() {
		if m.etcd != nil {
			t.Etcd = m.etcd.describe(m.etcd.cluster)
			t.Serves = m.etcd.serves()
			t.Versions["etcd"] = m.etcd.version
		}
		if p := m.staticPods[apiServer]; p.runs() {
			t.API = m.apiStore() != nil
			t.Controllers = m.controllerStore(controllerManager) != nil && m.controllerStore(scheduler) != nil
			t.Versions[apiServer] = p.version
		}
		if m.kubelet != nil {
			t.Versions["kubelet"] = m.kubelet.version
		}
		if e := m.kubeletStore(); e != nil && e.state.api.nodes[m.kubelet.node] != nil {
			node := e.state.api.nodes[m.kubelet.node]
			t.Node = readyStatus(node) == corev1.ConditionTrue
			t.Pods = m.resolves() && m.subnet() == node.Spec.PodCIDR && cmp.Or(m.bridge, m.subnet()) == m.subnet()
			t.Cordoned = node.Spec.Unschedulable
		}
	})
	return t
}

// StoredData describes the data in one of etcd's data folders. It is zero if there is none that etcd could start on.
func (m *Machine) StoredData(dir string) (data EtcdData) {
	m.world.look(func() {
		log := memfs.Parse(m.disk, dir+walFile, parseWAL)
		if db, err := m.readDatabase(dir + databaseFile); err == nil && log.member != 0 && len(db.state.members) > 0 {
			data = db.describe(log.cluster)
		}
	})
	return data
}

// SnapshotData describes the data in a snapshot, which has no cluster ID. It is zero for anything else.
func (w *World) SnapshotData(snapshot string) (data EtcdData) {
	w.look(func() {
		if db, err := w.parseDatabase(snapshot); err == nil {
			data = db.describe(0)
		}
	})
	return data
}

// ErrNoAPI says that no API server is ready.
var ErrNoAPI = errors.New("no API server is ready")

// asUser acts through the first API server that is ready.
func (w *World) asUser(do func(*etcdServer) error) error {
	err := ErrNoAPI
	w.look(func() {
		for _, m := range w.machines {
			if e := m.apiStore(); e != nil {
				err = do(e)
				return
			}
		}
	})
	return err
}

// Write stores a key as a user of the API, and returns the birth of the etcd that acknowledged it.
func (w *World) Write(key string) (birth int, err error) {
	err = w.asUser(func(e *etcdServer) error {
		birth = e.state.birth
		return e.put(key, "written")
	})
	return birth, err
}

// Nodes lists the names of the Node objects.
func (w *World) Nodes() (names []string, err error) {
	err = w.asUser(func(e *etcdServer) error {
		names = slices.Sorted(maps.Keys(e.state.api.nodes))
		return nil
	})
	return names, err
}

// Objects lists the applied ones, as in "Secret/shop", and then the saved ConfigMaps.
func (w *World) Objects() (keys []string) {
	_ = w.asUser(func(e *etcdServer) error {
		keys = slices.Sorted(maps.Keys(e.state.api.objects))
		for _, name := range slices.Sorted(maps.Keys(e.state.api.configMaps)) {
			keys = append(keys, "ConfigMap/"+name)
		}
		return nil
	})
	return keys
}

// Image returns that of a workload, which is named as in "DaemonSet/kube-proxy". It is "" if there is none.
func (w *World) Image(workload string) (image string) {
	_ = w.asUser(func(e *etcdServer) error {
		if spec := e.state.api.objects[workload].pods; spec != nil {
			image = spec.image
		}
		return nil
	})
	return image
}
