package audit

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/containerd"
	"github.com/kubeferry/kubeferry/internal/node/systemd"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

// program is one that the benchmark has controls for.
type program struct {
	name string
	// section has its settings in cluster.yaml.
	section string
}

var (
	apiServer         = program{config.APIServer, "api"}
	controllerManager = program{config.ControllerManager, "controllerManager"}
	scheduler         = program{config.Scheduler, "scheduler"}
	etcd              = program{"etcd", "etcd"}
	kubelet           = program{"kubelet", "kubelet"}
	kubeProxy         = program{"kube-proxy", "kubeProxy"}
)

// patience bounds each question to systemd, containerd or the API.
const patience = 5 * time.Second

// process is a program as it runs on the node.
type process struct {
	program
	// label tells the two etcds apart.
	label string
	// unit and its state are zero for a pod.
	unit  string
	state systemd.State
	// absent says why there is no process to look at. The fields below are then zero.
	absent error

	pid     int
	started time.Time
	flags   flags
	// variables are etcd's own. No other program takes settings from its environment.
	variables map[string]string
	// view is the file system as the process sees it.
	view view
	// config is its configuration file, or nil if it has none.
	config *configuration
}

// observation is a node with the processes of its roles.
type observation struct {
	Node
	processes []*process
	// disk is the host's own file system.
	disk   view
	owners *owners
}

// observe asks systemd and containerd which processes are the node's. A
// search by name could find a pod's etcd, or a whole cluster that runs in a pod.
func observe(ctx context.Context, n Node) *observation {
	o := &observation{Node: n, disk: view{files: n.Host.Files}, owners: newOwners(ctx, n.Host)}
	if n.Has(cluster.Etcd) {
		o.processes = append(o.processes, o.ofUnit(ctx, etcd, config.Etcd))
		if events := o.ofUnit(ctx, etcd, config.EtcdEvents); n.SeparateEvents || events.state.MainPID != 0 {
			o.processes = append(o.processes, events)
		}
	}
	if n.Has(cluster.ControlPlane) {
		for _, static := range []program{apiServer, controllerManager, scheduler} {
			isOwn := func(pod string) bool { return pod == static.name+"-"+n.Name }
			o.processes = append(o.processes, o.ofPods(ctx, static, isOwn)...)
		}
	}
	if n.Has(kubeletNodes...) {
		o.processes = append(o.processes, o.ofUnit(ctx, kubelet, config.Kubelet))
		o.processes = append(o.processes, o.ofPods(ctx, kubeProxy, proxyPod.MatchString)...)
	}
	for _, p := range o.processes {
		if p.absent == nil {
			p.config = o.configurationOf(ctx, p)
		}
	}
	return o
}

// proxyPod matches the names that the DaemonSet gives.
var proxyPod = regexp.MustCompile(`^kube-proxy-[a-z0-9]{5}$`)

func (o *observation) ofUnit(ctx context.Context, of program, unit string) *process {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	p := &process{program: of, label: strings.TrimSuffix(unit, ".service"), unit: unit}
	p.state, p.absent = o.Host.Units.State(ctx, unit)
	if p.absent == nil {
		p.absent = p.read(o.Host.Files, p.state.MainPID, p.state.ActiveSince)
	}
	return p
}

// ofPods returns at least one process, which may be absent. An old pod and its successor may both run.
func (o *observation) ofPods(ctx context.Context, of program, isOwn func(pod string) bool) (found []*process) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	running, err := o.Host.Runtime.Processes(ctx, of.name)
	if err != nil {
		return []*process{{program: of, label: of.name, absent: fmt.Errorf("find %s: %w", of.name, err)}}
	}
	running = slices.DeleteFunc(running, func(c containerd.Process) bool { return !isOwn(c.Pod) })
	if len(running) == 0 {
		running = []containerd.Process{{}}
	}
	for _, container := range running {
		p := &process{program: of, label: of.name}
		p.absent = p.read(o.Host.Files, container.PID, container.Started)
		found = append(found, p)
	}
	return found
}

// read fills a process in from /proc.
func (p *process) read(files disk.FS, pid int, started time.Time) error {
	proc := fmt.Sprintf("/proc/%d", pid)
	line, err := files.ReadFile(proc + "/cmdline")
	if pid == 0 || err != nil || len(line) == 0 {
		return fmt.Errorf("%s is not running", p.label)
	}
	words := splitAtNul(line)
	if path.Base(words[0]) != p.name {
		return fmt.Errorf("process %d of %s is not the program %s", pid, p.label, p.name)
	}
	if p.program == etcd {
		environment, err := files.ReadFile(proc + "/environ")
		if err != nil {
			return fmt.Errorf("read the environment of %s: %w", p.label, err)
		}
		p.variables = etcdVariables(splitAtNul(environment))
	}
	folder, _ := files.Lstat(proc + "/cwd") // Without it, a relative path starts at the root.
	p.pid = pid
	p.started = started
	p.flags = parseFlags(words[1:])
	p.view = view{files: files, root: proc + "/root", folder: folder.Link}
	return nil
}

func (o *observation) processesOf(of program) []*process {
	return slices.DeleteFunc(slices.Clone(o.processes), func(p *process) bool { return p.program != of })
}

// each makes a check of a look at every process of a program. One that does not run gives an unknown.
func (of program) each(look func(*observation, *process) []finding) check {
	return func(o *observation) (findings []finding) {
		for _, p := range o.processesOf(of) {
			if p.absent != nil {
				findings = append(findings, unknown(p.absent))
				continue
			}
			for _, f := range look(o, p) {
				f.evidence = p.label + ": " + f.evidence
				findings = append(findings, f)
			}
		}
		return findings
	}
}

// correctIt is the advice for a wrong setting, which is either drift or the site's own.
func (of program) correctIt() string {
	return "run `nodeinstall repair`; if that changes nothing, correct the section " + of.section +
		" of cluster.yaml, " + applyTheKit
}

func (p *process) restartIt() string {
	if p.unit != "" {
		return "run `systemctl restart " + p.unit + "`"
	}
	return fmt.Sprintf("run `kill %d`, and the kubelet starts it again", p.pid)
}
