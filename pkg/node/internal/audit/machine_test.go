package audit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/command"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/containerd"
	"github.com/kubeferry/kubeferry/internal/node/systemd"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// recorded is a disk with /proc. It has no method that writes, so a write panics.
type recorded struct {
	disk.FS
	entries map[string]*recordedFile
}

type recordedFile struct {
	disk.Info
	text string
}

// find follows a process's root as the kernel does, where that is the host's.
func (r recorded) find(name string) (*recordedFile, error) {
	if proc, rest, found := strings.Cut(name, "/root/"); found && r.entries[proc+"/root"].Link == "/" {
		name = "/" + rest
	}
	if f := r.entries[name]; f != nil {
		return f, nil
	}
	return nil, &fs.PathError{Op: "lstat", Path: name, Err: fs.ErrNotExist}
}

func (r recorded) Lstat(name string) (disk.Info, error) {
	f, err := r.find(name)
	if err != nil {
		return disk.Info{}, err
	}
	return f.Info, nil
}

func (r recorded) ReadFile(name string) ([]byte, error) {
	f, err := r.find(name)
	if err != nil {
		return nil, err
	}
	return []byte(f.text), nil
}

func (r recorded) ReadDir(name string) (names []string, err error) {
	folder, err := r.find(name)
	for _, other := range slices.Sorted(maps.Keys(r.entries)) {
		if err == nil && r.entries[path.Dir(other)] == folder {
			names = append(names, path.Base(other))
		}
	}
	return names, err
}

func (recorded) Resolve(name string) string { return name }

type recordedUnits struct {
	host.Units
	states map[string]*systemd.State
}

func (u recordedUnits) State(_ context.Context, unit string) (systemd.State, error) {
	if u.states[unit] == nil {
		return systemd.State{Active: "inactive"}, nil
	}
	return *u.states[unit], nil
}

type recordedRuntime struct {
	host.Runtime
	containers map[string][]containerd.Process
	down       error
}

func (r *recordedRuntime) Processes(_ context.Context, name string) ([]containerd.Process, error) {
	return slices.Clone(r.containers[name]), r.down
}

// directory answers getent.
type directory struct {
	command.Runner
	entries map[string]string
}

func (d directory) Run(_ context.Context, c command.Command) ([]byte, error) {
	if line, found := d.entries[strings.Join(c.Args, " ")]; found {
		return []byte(line), nil
	}
	return nil, errors.New("exit status 2")
}

// machine is a node with every role and the profile, as it runs.
type machine struct {
	Node
	files     map[string]*recordedFile
	units     map[string]*systemd.State
	runtime   *recordedRuntime
	directory map[string]string
}

// The processes.
const (
	etcdPID = 100 + iota
	eventsPID
	kubeletPID
	apiPID
	managerPID
	schedulerPID
	proxyPID
	strangerPID
)

const (
	etcdID        = 990
	kubeletFile   = "/etc/kubernetes/kubelet.yaml"
	encryptionKey = "c2l4dGVlbiBieXRlIGtleQ=="
)

var (
	installedAt = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	startedAt   = installedAt.Add(time.Second)
)

const etcdLine = `/usr/local/bin/etcd --name=cp1 --client-cert-auth=true --peer-client-cert-auth=true
--cert-file=/etc/kubeferry-etcd/server.crt --key-file=/etc/kubeferry-etcd/server.key
--peer-cert-file=/etc/kubeferry-etcd/peer.crt --peer-key-file=/etc/kubeferry-etcd/peer.key
--trusted-ca-file=/etc/kubeferry-etcd/ca.crt --data-dir=`

const apiLine = `kube-apiserver --advertise-address=10.0.0.1 --authorization-mode=Node,RBAC --profiling=false
--audit-log-path=/var/log/kubernetes/audit/audit.log --audit-log-maxage=30 --audit-log-maxbackup=10
--audit-log-maxsize=100 --audit-policy-file=/site/audit --authentication-config=/site/authentication
--admission-control-config-file=/site/admission --encryption-provider-config=/site/encryption
--client-ca-file=/etc/kubernetes/pki/ca.crt --enable-admission-plugins=NodeRestriction
--etcd-cafile=/etc/kubernetes/pki/etcd/ca.crt --etcd-certfile=/etc/kubernetes/pki/apiserver-etcd-client.crt
--etcd-keyfile=/etc/kubernetes/pki/apiserver-etcd-client.key --kubelet-certificate-authority=/etc/kubernetes/pki/ca.crt
--kubelet-client-certificate=/etc/kubernetes/pki/apiserver-kubelet-client.crt
--kubelet-client-key=/etc/kubernetes/pki/apiserver-kubelet-client.key --service-account-lookup=true
--service-account-extend-token-expiration=false --service-account-key-file=/etc/kubernetes/pki/sa.pub
--tls-cert-file=/etc/kubernetes/pki/apiserver.crt --tls-private-key-file=/etc/kubernetes/pki/apiserver.key`

const managerLine = `kube-controller-manager --bind-address=127.0.0.1 --profiling=false
--kubeconfig=/etc/kubernetes/controller-manager.conf --root-ca-file=/etc/kubernetes/pki/ca.crt
--service-account-private-key-file=/etc/kubernetes/pki/sa.key --use-service-account-credentials=true`

const schedulerLine = `kube-scheduler --bind-address=127.0.0.1 --profiling=false
--authentication-kubeconfig=/etc/kubernetes/scheduler.conf --kubeconfig=/etc/kubernetes/scheduler.conf`

const kubeletText = `authentication:
  anonymous: {enabled: false}
  x509: {clientCAFile: /etc/kubernetes/pki/ca.crt}
authorization: {mode: Webhook}
makeIPTablesUtilChains: true
podPidsLimit: 16384
rotateCertificates: true
serverTLSBootstrap: true
tlsCipherSuites: [A, B]
`

var apiFiles = map[string]string{
	"audit":          "rules: [{level: Metadata}]",
	"authentication": "anonymous: {enabled: true, conditions: [{path: /livez}, {path: /readyz}]}",
	"admission":      "plugins: [{name: PodSecurity, configuration: {defaults: {enforce: restricted}}}]",
	"encryption": "resources: [{resources: [secrets], providers: [{secretbox: {keys: [{secret: " +
		encryptionKey + "}]}}, {identity: {}}]}]",
}

// socket is a line of /proc/net/tcp on a little-endian machine.
func socket(local, state string, inode int) string {
	return fmt.Sprintf("   0: %s 00000000:0000 %s 00000000:00000000 00:00000000 00000000     0        0 %d 1 0 100 0\n",
		local, state, inode)
}

const (
	socketHeader = "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode\n"
	anyIPv6      = "00000000000000000000000000000000"
)

func proc(pid int, name string) string { return fmt.Sprintf("/proc/%d/%s", pid, name) }

func newMachine() *machine {
	m := &machine{
		files:     map[string]*recordedFile{},
		units:     map[string]*systemd.State{},
		runtime:   &recordedRuntime{containers: map[string][]containerd.Process{}},
		directory: map[string]string{},
	}
	m.Node = Node{
		Node:           cluster.Node{Name: "cp1", Roles: []cluster.Role{cluster.Etcd, cluster.ControlPlane}},
		SeparateEvents: true,
		Hardened:       true,
		Host: host.Host{
			Files:    recorded{entries: m.files},
			Units:    recordedUnits{states: m.units},
			Runtime:  m.runtime,
			Commands: directory{entries: m.directory},
		},
	}
	m.put("/etc/passwd", 0o644, "root:x:0:0::/root:/bin/sh\netcd:x:990:990::/:/usr/sbin/nologin\n")
	m.put("/etc/group", 0o644, "root:x:0:\netcd:x:990:\n")
	for _, name := range strings.Fields(`admin.conf scheduler.conf controller-manager.conf kubelet.conf pki/ca.key
		pki/ca.crt pki/etcd/ca.crt manifests/kube-apiserver.yaml manifests/kube-controller-manager.yaml
		manifests/kube-scheduler.yaml`) {
		m.put("/etc/kubernetes/"+name, 0o600, "")
	}
	m.put(kubeletFile, 0o600, kubeletText)
	for unit, pid := range map[string]int{"etcd": etcdPID, "etcd-events": eventsPID} {
		m.startUnit(unit, pid, etcdLine+"/var/lib/"+unit)
		data := m.put("/var/lib/"+unit, fs.ModeDir|0o700, "")
		data.User = etcdID
		data.Group = etcdID
	}
	m.startUnit("kubelet", kubeletPID,
		"/usr/local/bin/kubelet --config="+kubeletFile+" --kubeconfig=/etc/kubernetes/kubelet.conf")
	m.startPod("kube-apiserver-cp1", apiPID, apiLine)
	for name, text := range apiFiles {
		m.put(proc(apiPID, "root/site/"+name), 0o600, text)
	}
	m.startPod("kube-controller-manager-cp1", managerPID, managerLine)
	m.startPod("kube-scheduler-cp1", schedulerPID, schedulerLine)
	m.startProxy()
	return m
}

// startProxy mounts its ConfigMap as the kubelet does. It listens for health checks everywhere.
func (m *machine) startProxy() {
	m.startPod("kube-proxy-x7k2p", proxyPID, "/usr/local/bin/kube-proxy --config=/var/lib/kube-proxy/config.conf")
	volume := proc(proxyPID, "root/var/lib/kube-proxy/")
	m.put(volume+"..2020/config.conf", 0o644, "clientConnection: {kubeconfig: /var/lib/kube-proxy/kubeconfig.conf}")
	m.put(volume+"..2020/kubeconfig.conf", 0o644, "")
	m.link(volume+"..data", "..2020")
	m.link(volume+"config.conf", "..data/config.conf")
	m.link(volume+"kubeconfig.conf", "..data/kubeconfig.conf")
	m.link(proc(proxyPID, "fd/7"), "socket:[71]")
	m.link(proc(proxyPID, "fd/8"), "socket:[72]")
	m.put(proc(proxyPID, "net/tcp"), 0o444, socketHeader+socket("0100007F:2809", "0A", 71))
	m.put(proc(proxyPID, "net/tcp6"), 0o444, socketHeader+socket(anyIPv6+":2810", "0A", 72))
}

func (m *machine) put(name string, mode fs.FileMode, text string) *recordedFile {
	if folder := path.Dir(name); folder != "/" && m.files[folder] == nil {
		m.put(folder, fs.ModeDir|0o755, "")
	}
	m.files[name] = &recordedFile{disk.Info{Mode: mode, Written: installedAt}, text}
	return m.files[name]
}

func (m *machine) link(name, target string) { m.put(name, fs.ModeSymlink|0o777, "").Link = target }

func withNuls(line string) string { return strings.Join(strings.Fields(line), "\x00") + "\x00" }

func (m *machine) start(pid int, line string) {
	m.put(proc(pid, "cmdline"), 0o444, withNuls(line))
	m.put(proc(pid, "environ"), 0o400, withNuls("PATH=/bin ETCD_INITIAL_CLUSTER_TOKEN="+encryptionKey))
	m.link(proc(pid, "cwd"), "/")
}

func (m *machine) startUnit(name string, pid int, line string) {
	file := "/etc/systemd/system/" + name + ".service"
	m.put(file, 0o600, "")
	m.start(pid, line)
	m.link(proc(pid, "root"), "/")
	m.units[name+".service"] = &systemd.State{Active: "active", File: file, MainPID: pid, ActiveSince: startedAt}
}

func (m *machine) startPod(pod string, pid int, line string) {
	m.start(pid, line)
	m.put(proc(pid, "root"), fs.ModeDir|0o755, "")
	container := path.Base(strings.Fields(line)[0])
	running := containerd.Process{Pod: pod, PID: pid, Started: startedAt}
	m.runtime.containers[container] = append(m.runtime.containers[container], running)
}

// change is something that is done to a machine.
type change func(*machine)

func both(changes ...change) change {
	return func(m *machine) {
		for _, c := range changes {
			c(m)
		}
	}
}

func chmod(name string, mode fs.FileMode) change {
	return func(m *machine) { m.files[name].Mode = m.files[name].Mode.Type() | mode }
}

func chown(name string, user, group int) change {
	return func(m *machine) {
		m.files[name].User = user
		m.files[name].Group = group
	}
}

func write(name, text string) change { return func(m *machine) { m.put(name, 0o600, text) } }

func touch(name string, at time.Time) change { return func(m *machine) { m.files[name].Written = at } }

func add(pid int, words string) change {
	return func(m *machine) { m.files[proc(pid, "cmdline")].text += withNuls(words) }
}

func drop(pid int, flag string) change {
	return func(m *machine) {
		line := m.files[proc(pid, "cmdline")]
		isIt := func(word string) bool { return strings.HasPrefix(word, "--"+flag+"=") }
		line.text = strings.Join(slices.DeleteFunc(strings.Split(line.text, "\x00"), isIt), "\x00")
	}
}

func export(pid int, variable string) change {
	return func(m *machine) { m.files[proc(pid, "environ")].text += withNuls(variable) }
}

func inKubeletFile(before, after string) change {
	return write(kubeletFile, strings.Replace(kubeletText, before, after, 1))
}

func configz(answer string, err error) change {
	return func(m *machine) { m.AskKubelet = func(context.Context) ([]byte, error) { return []byte(answer), err } }
}

type results []Result

// after audits a machine that has been changed.
func after(t *testing.T, changes ...change) results {
	m := newMachine()
	both(changes...)(m)
	found := Run(t.Context(), m.Node)
	for _, r := range found {
		if r.Verdict != Manual && (len(r.Evidence) == 0 || (r.Verdict == Pass) != (len(r.Next) == 0)) {
			t.Errorf("the evidence or advice does not fit: %+v", r)
		}
	}
	if strings.Contains(fmt.Sprint(found), encryptionKey) {
		t.Errorf("the results have a secret: %v", found)
	}
	return found
}

func (all results) with(verdict Verdict) string {
	var ids []string
	for _, r := range all {
		if r.Verdict == verdict {
			ids = append(ids, r.ID)
		}
	}
	return strings.Join(ids, " ")
}

func (all results) want(t *testing.T, failed, unknown string) {
	t.Helper()
	if all.with(Fail) != failed || all.with(Unknown) != unknown {
		t.Errorf("%q fail and %q are unknown, want %q and %q", all.with(Fail), all.with(Unknown), failed, unknown)
	}
}

func (all results) says(t *testing.T, id, text string) {
	t.Helper()
	r := all[slices.IndexFunc(all, func(r Result) bool { return r.ID == id })]
	if said := strings.Join(slices.Concat(r.Evidence, r.Next), "\n"); !strings.Contains(said, text) {
		t.Errorf("%s lacks %q in:\n%s", id, text, said)
	}
}
