package fake

import (
	"cmp"
	"errors"
	"reflect"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
)

const (
	manifestDir = "/etc/kubernetes/manifests/"
	// warmUp is how long an API server takes to get ready, and etcdPatience how long it then waits for etcd.
	warmUp       = time.Second
	etcdPatience = 20 * time.Second
	// A crashed container waits twice as long each time. Kubernetes goes up to five minutes.
	firstBackOff = 10 * time.Second
	maxBackOff   = 40 * time.Second
	// A pod that is taken away in the kubelet's first sync holds up its successor for volumeTimeout.
	firstSync     = 2 * time.Second
	volumeTimeout = 2 * time.Minute
)

// podSpec is what the kubelet reads of a pod.
type podSpec struct {
	labels, annotations map[string]string
	image               string
	command             []string
	flags               flags
	hostNetwork         bool
}

func specOf(meta metav1.ObjectMeta, spec corev1.PodSpec) *podSpec {
	if len(spec.Containers) == 0 {
		return nil
	}
	c := spec.Containers[0]
	return &podSpec{meta.Labels, meta.Annotations, c.Image, c.Command, parseFlags(c.Command), spec.HostNetwork}
}

var parseManifest = memo(func(data []byte) *podSpec {
	var manifest corev1.Pod
	_ = yaml.Unmarshal(data, &manifest) // The kubelet passes over a malformed one.
	return specOf(manifest.ObjectMeta, manifest.Spec)
})

// staticPod is a container of the control plane. It outlives the kubelet, which alone starts it again.
type staticPod struct {
	spec    *podSpec
	version string
	running bool
	// since is when it started or crashed.
	since    time.Time
	restarts uint32

	// credentials are read at its start. An API server's are for etcd.
	credentials kubeconfig
	etcd        []string
	initialised bool
	keys        APIKeys
}

func (p *staticPod) runs() bool { return p != nil && p.running }

func podLog(name string) string { return "/var/log/pods/kube-system_" + name + "/0.log" }

func (m *Machine) runStaticPods() {
	for _, name := range controlPlane {
		if p := m.staticPods[name]; p.runs() {
			m.watchStaticPod(name, p)
		}
		if m.kubelet != nil && m.runs(containerdUnit) {
			m.syncStaticPod(name)
		}
	}
}

func (m *Machine) syncStaticPod(name string) {
	w := m.world
	spec := memfs.Parse(m.disk, manifestDir+name+".yaml", parseManifest)
	switch p := m.staticPods[name]; {
	case p != nil && !reflect.DeepEqual(p.spec, spec):
		delete(m.staticPods, name)
		if age := w.now.Sub(m.kubelet.started); age > 0 && age < firstSync {
			m.kubelet.stalledUntil = w.now.Add(volumeTimeout)
		}
		w.touch()
	case p == nil && spec != nil && w.due(m.kubelet.stalledUntil):
		m.startStaticPod(name, &staticPod{spec: spec})
	case p != nil && !p.running && w.due(p.since.Add(backOff(p.restarts))):
		m.startStaticPod(name, &staticPod{spec: spec, restarts: p.restarts + 1})
	}
}

func backOff(restarts uint32) time.Duration {
	if restarts == 0 {
		return time.Second
	}
	return min(firstBackOff<<min(restarts-1, 8), maxBackOff)
}

func (m *Machine) startStaticPod(name string, p *staticPod) {
	program, err := m.imageProgram(p.spec.image)
	if err != nil { // No container is made.
		return
	}
	m.staticPods[name] = p
	p.version = program.Version
	p.running = true
	p.since = m.world.now
	m.world.touch()
	if name == apiServer {
		p.keys = m.readAPIKeys()
		p.credentials.identity = identity{m.chain(pkiDir + "etcd/ca.crt"), m.chain(pkiDir + "apiserver-etcd-client.crt")}
		for url := range strings.SplitSeq(p.spec.flags["etcd-servers"], ",") {
			address, _ := splitURL(url)
			p.etcd = append(p.etcd, address)
		}
	} else {
		p.credentials, err = m.kubeconfig("/etc/kubernetes/" + strings.TrimPrefix(name, "kube-") + ".conf")
	}
	if err = cmp.Or(err, program.fails(p.spec.flags)); err != nil {
		m.crashStaticPod(name, err)
	}
}

func (m *Machine) watchStaticPod(name string, p *staticPod) {
	w := m.world
	switch {
	case p.spec.flags.withValue(SlowlyFatalValue) && w.due(p.since.Add(slowDeath)):
		m.crashStaticPod(name, errors.New(name+": failed soon after its start"))
	case name != apiServer || p.initialised || !w.due(p.since.Add(warmUp)):
	case m.findEtcd(p.credentials.identity, p.etcd) != nil && m.reachesEvents(p):
		p.initialised = true
	case w.due(p.since.Add(etcdPatience)):
		m.crashStaticPod(name, errors.New("error creating storage factory: context deadline exceeded"))
	}
}

func (m *Machine) crashStaticPod(name string, cause error) {
	m.staticPods[name].running = false
	m.staticPods[name].since = m.world.now
	m.disk.Put(podLog(name), cause.Error())
	m.world.touch()
}

// apiStore returns the etcd member behind the machine's API server, or nil if that is not ready.
func (m *Machine) apiStore() *etcdServer {
	p := m.staticPods[apiServer]
	if !p.runs() || !p.initialised {
		return nil
	}
	e := m.findEtcd(p.credentials.identity, p.etcd)
	if e == nil || e.readable() != nil {
		return nil
	}
	return e
}

// controllerStore is apiStore for the controller manager or the scheduler.
func (m *Machine) controllerStore(name string) *etcdServer {
	p := m.staticPods[name]
	if !p.runs() {
		return nil
	}
	e, _ := m.dialAPI(p.credentials)
	return e
}
