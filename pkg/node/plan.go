package node

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

// variant is how an operation departs from `up`.
type variant struct {
	// upgrade moves the cluster's objects to a new release.
	upgrade bool
	// beforeEtcd runs once the programs are in place.
	beforeEtcd []step.Step
}

// plan is the steps that make the host what its state and kit say.
type plan struct {
	*machine
	variant
	credentials []ledger.File
}

const (
	otherImages = "import images"
	holdFile    = "/run/kubeferry-hold"
)

// converge runs the whole plan. Every operation that changes a node ends in it.
func (m *machine) converge(ctx context.Context, v variant) error {
	p := &plan{machine: m, variant: v}
	local, err := p.local()
	if err != nil {
		return err
	}
	return m.run.Run(ctx, slices.Concat(local, p.services(), p.controlPlane(), p.kubernetes())...)
}

// local writes the files, and starts nothing.
func (p *plan) local() ([]step.Step, error) {
	keys, credentials := p.machine.credentials(false)
	p.credentials = credentials
	steps := []step.Step{p.stageStep()}
	if p.node.Has(cluster.ControlPlane) {
		steps = append(steps, p.compareStep())
	}
	steps = slices.Concat(steps, []step.Step{p.saveStep("verify")}, p.refreshSystemPods(), p.hostSteps(),
		[]step.Step{p.filesStep("programs", "install programs", "programs", p.programs()), keys, p.balancerStep()})
	var errs [2]error
	if p.node.Kubernetes() {
		var settings []ledger.File
		settings, errs[0] = p.node.Settings(config.Images(p.share(p.state.Node))["pause"], slices.Contains(p.waived(), "cgroups"))
		steps = append(steps, p.filesStep("host", "configure containerd and the kubelet", "settings", settings))
	}
	if p.node.Has(cluster.ControlPlane) {
		var kubeadm step.Step
		kubeadm, errs[1] = p.kubeadmStep()
		steps = append(steps, kubeadm)
	}
	return append(steps, p.unitsStep(p.node.Units())), errors.Join(errs[:]...)
}

func (m *machine) balancerStep() step.Step {
	return m.filesStep("host", "configure the balancer", "balancer", m.node.BalancerFiles(m.kit.Files["ca.crt"]))
}

// services starts all but the kubelet. etcd goes first, to elect a leader while images unpack.
func (p *plan) services() []step.Step {
	steps := p.beforeEtcd
	if p.node.Has(cluster.Etcd) {
		steps = append(steps, p.joinStep(), p.startEtcdStep())
	}
	for _, unit := range []string{config.Containerd, config.Balancer, config.Agent, config.RenewTimer, config.BackupTimer} {
		if hasPath(p.node.Units(), config.UnitDir+unit) {
			steps = append(steps, p.holding(unit, p.startStep("host", unit)))
		}
	}
	if p.node.Kubernetes() {
		urgent := func(component string) bool {
			return p.opens() && (component == "pause" || component == config.APIServer)
		}
		others := p.importStep(otherImages, func(component string) bool { return !urgent(component) })
		others.Background = true
		steps = append(steps, p.importStep("import the API server's images", urgent), others)
	}
	if p.isServer() {
		steps = append(steps, p.run.Await("etcd", p.quorum()), p.peersStep())
	}
	return steps
}

// opens reports whether this node starts a new cluster's API server ahead of its
// other images. One node does: servers that start together each write the built-in roles.
func (p *plan) opens() bool {
	first := p.node.Cluster.With(cluster.ControlPlane)[0].Name
	return p.node.Name == first && !p.state.Installed && slices.Contains(p.kit.Site.Founders, first)
}

// holding has a new control plane's balancer keep its kubelet's first requests
// waiting. Refused, they would back off for longer than the API takes to start.
func (p *plan) holding(unit string, s step.Step) step.Step {
	if start := s.Apply; unit == config.Balancer && p.node.Has(cluster.ControlPlane) && !host.Exists(p.node.Cluster.Kubelet.DataDir+"/pods") {
		s.Apply = func(ctx context.Context) error { return errors.Join(os.WriteFile(holdFile, nil, 0o600), start(ctx)) }
	}
	return s
}

func after(s step.Step, names ...string) step.Step {
	s.After = names
	return s
}

// controlPlane starts the API server before its clients, which would otherwise crash and back off.
func (p *plan) controlPlane() []step.Step {
	if !p.node.Has(cluster.ControlPlane) {
		return nil
	}
	kubelet := p.startStep("control plane", config.Kubelet)
	if !p.opens() {
		kubelet = after(kubelet, otherImages) // A running cluster sends it pods at once.
	}
	api := staticPod{p.machine, config.APIServer, p.credentials}
	manager := staticPod{p.machine, config.ControllerManager, p.credentials}
	scheduler := staticPod{p.machine, config.Scheduler, p.credentials}
	return []step.Step{
		kubelet,
		api.step(), p.run.Await("control plane", api.wait()),
		after(manager.step(), otherImages), scheduler.step(),
		p.publishStep(p.upgrade), p.coreStep(),
		p.run.Await("control plane", manager.wait()), p.run.Await("control plane", scheduler.wait()),
	}
}

// kubernetes takes the node to Ready, with the cluster's DNS answering it.
func (p *plan) kubernetes() (steps []step.Step) {
	if p.node.Kubernetes() && !p.node.Has(cluster.ControlPlane) {
		kubelet := after(p.startStep("node", config.Kubelet), otherImages)
		if steps = []step.Step{p.run.Await("control plane", p.clusterUp()), kubelet}; p.state.Installed {
			slices.Reverse(steps) // Its pods should run even if the control plane is away.
		}
	}
	if p.node.Kubernetes() {
		if p.node.Cluster.Network.Plugin == "flannel" {
			steps = append(steps, p.run.Await("node", p.subnet()), p.filesStep("node", "configure the pod network", "cni", []ledger.File{config.CNIFile()}))
		}
		if p.node.Has(cluster.ControlPlane) {
			steps = append(steps, p.apiStep("label and taint the nodes", func(ctx context.Context, api *kube.Client, dry bool) error {
				return p.markNodes(ctx, api, "", dry)
			}))
			steps = append(steps, p.addonSteps(p.state.ControlPlane)...)
			for _, root := range p.apps() {
				steps = append(steps, p.addonSteps(root)...)
			}
		}
		steps = append(steps, p.run.Await("node", p.nodeReady()), p.run.Await("dns", p.dns()))
	}
	return steps
}
