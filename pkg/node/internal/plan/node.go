package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/containerd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/hostprep"
	"github.com/kubeferry/kubeferry/pkg/node/internal/membership"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/turns"
)

// ReadmittedAnnotation holds the revision of the removal that a Node's install came after.
const ReadmittedAnnotation = "kubeferry.io/readmitted"

// recordPatience lets a control plane correct a record that has just come out of a backup.
const recordPatience = 20 * time.Second

// admissionStep holds a new worker back until a control plane has made its
// place. A kubelet that starts sooner backs off, and so joins later.
func (p *plan) admissionStep() step.Step {
	s := p.s
	mine := record.ReleaseOf(s.Bundles, s.State.Node)
	var refusedSince time.Time
	admitted := func(ctx context.Context, api kube.API) error {
		r, err := record.Read(ctx, api)
		if errors.Is(err, syscall.ECONNREFUSED) {
			return fmt.Errorf("no API server is ready behind %s", config.Endpoint(p.node.Cluster))
		}
		if err != nil {
			return err
		}
		refusal := r.Release.Admits(mine)
		if refusal == nil {
			return p.readmit(ctx, api, r.Members)
		}
		refusedSince = cmp.Or(refusedSince, time.Now())
		if turns.SameMinor(r.Release.Kubernetes, mine.Kubernetes) && time.Since(refusedSince) < recordPatience {
			return refusal
		}
		return step.Fatal(refusal)
	}
	return step.Step{
		Name:  step.WaitPrefix + "the control plane",
		Phase: "control plane",
		Apply: func(ctx context.Context) error { return s.UntilAPI(ctx, "the control plane", admitted) },
	}
}

// readmit lets a fresh install take the name of a removed worker. Control planes
// delete a Node that comes back under such a name, unless it is born with the annotation.
func (p *plan) readmit(ctx context.Context, api kube.API, members membership.Members) error {
	s := p.s
	revision := members.RemovedAt(p.node.Name)
	if revision == 0 {
		return nil
	}
	s.State.Readmitted = revision
	if err := s.Save(); err != nil {
		return err
	}
	return Readmit(ctx, api, p.node, revision)
}

// Readmit creates a worker's Node so that it ends the removal of a revision, if there is one.
func Readmit(ctx context.Context, api kube.API, n desired.Node, revision int) error {
	if revision == 0 {
		return nil
	}
	var object corev1.Node
	object.Name = n.Name
	object.Annotations = map[string]string{ReadmittedAnnotation: strconv.Itoa(revision)}
	_, taints := n.Marks()
	for _, taint := range taints {
		object.Spec.Taints = append(object.Spec.Taints, kube.ParseTaint(taint))
	}
	if err := api.CreateNode(ctx, object); !apierrors.IsAlreadyExists(err) {
		return err
	}
	existing, err := api.Node(ctx, n.Name)
	if err != nil || existing.Annotations[ReadmittedAnnotation] == strconv.Itoa(revision) {
		return err
	}
	return step.Advise(fmt.Errorf("the removal of the earlier %s has not finished", n.Name),
		"run `nodeinstall remove %s` on a control plane", n.Name)
}

func (p *plan) podNetworkSteps() []step.Step {
	s := p.s
	steps := []step.Step{hostprep.EgressStep(s.Host, p.node)}
	if s.State.Installed || p.kubeletRan {
		steps = append(steps, p.registerStep())
	}
	if !component.HasFlannel(p.node) {
		return steps
	}
	subnet := step.Wait{
		For:     "flannel to write " + component.FlannelSubnet,
		Explain: s.Clients.ExplainPods(kube.Labelled("app", "flannel").On(p.node.Name)),
		Probe: func(context.Context) error {
			if !s.Host.Exists(component.FlannelSubnet) {
				return errors.New("flannel has not started here")
			}
			return nil
		},
	}
	return append(steps,
		p.flannelPluginStep(),
		p.podRangeStep(),
		hostprep.PodRoutesStep(s.Host, p.node),
		s.Run.Await("node", readiness.Watching(s, subnet, config.Kubelet, config.Containerd)),
		s.FilesStep("node", "configure the pod network", []ledger.File{cniFile(p.node)}))
}

// registerStep restarts a kubelet whose Node is gone, as after a restore. It registers only at its start.
func (p *plan) registerStep() step.Step {
	s := p.s
	registered := func(ctx context.Context, api kube.API) error {
		object, err := api.Node(ctx, p.node.Name)
		switch {
		case apierrors.IsNotFound(err):
			return fmt.Errorf("node %s is not registered", p.node.Name)
		case err == nil && object.Spec.PodCIDR == "" && component.HasFlannel(p.node):
			return fmt.Errorf("node %s has no pod CIDR yet", p.node.Name)
		}
		return step.Unknown(err)
	}
	restarted := false
	return step.Step{
		Name:  "register the node",
		Phase: "node",
		Check: step.Unless(s.WithAPI(registered)),
		Apply: func(ctx context.Context) error {
			return s.UntilAPI(ctx, "the node to be registered", func(ctx context.Context, api kube.API) error {
				if _, err := api.Node(ctx, p.node.Name); apierrors.IsNotFound(err) && !restarted {
					if err := p.restartUnlessRemoved(ctx, api); err != nil {
						return err
					}
					restarted = true
				}
				return registered(ctx, api)
			})
		},
	}
}

func (p *plan) restartUnlessRemoved(ctx context.Context, api kube.API) error {
	r, err := record.Read(ctx, api)
	if err != nil {
		return err
	}
	if at := r.Members.RemovedAt(p.node.Name); at > 0 && at != p.s.State.Readmitted && !p.node.IsServer() {
		return step.Fatal(record.ErrRemoved)
	}
	return p.s.Host.Units.Restart(ctx, config.Kubelet)
}

var flannelSubnet = regexp.MustCompile(`(?m)^FLANNEL_SUBNET=(.*)$`)

// podRangeStep rebuilds the pod network of a node that was registered anew,
// and so has another range. No pod can start while the bridge has the old one.
func (p *plan) podRangeStep() step.Step {
	h := p.s.Host
	return step.Step{
		Name:  "move the pods to the node's new range",
		Phase: "node",
		Check: step.Unless(p.s.WithAPI(func(ctx context.Context, api kube.API) error {
			object, _ := api.Node(ctx, p.node.Name) // The steps before and after report a failure.
			used := []string{h.Network.PodBridge()}
			if m := flannelSubnet.FindStringSubmatch(h.Text(component.FlannelSubnet)); m != nil {
				prefix, _ := netip.ParsePrefix(m[1])
				used = append(used, prefix.Masked().String())
			}
			for _, network := range used {
				if network != "" && object.Spec.PodCIDR != "" && network != object.Spec.PodCIDR {
					return fmt.Errorf("the node's range is %s, and its pods use %s", object.Spec.PodCIDR, network)
				}
			}
			return nil
		})),
		Apply: func(ctx context.Context) error { return rebuildPodNetwork(ctx, h) },
	}
}

// rebuildPodNetwork removes the bridge last, so that an interrupted run is found again.
func rebuildPodNetwork(ctx context.Context, h host.Host) error {
	if err := h.Units.Stop(ctx, config.Kubelet); err != nil {
		return err
	}
	if err := h.Runtime.RemovePods(ctx, containerd.OtherPods); err != nil {
		return err
	}
	for _, stale := range []string{config.PodAddresses, component.FlannelSubnet} {
		if err := h.Files.RemoveAll(stale); err != nil {
			return err
		}
	}
	if err := h.Network.RemovePodLinks(); err != nil {
		return err
	}
	return h.Units.Restart(ctx, config.Kubelet)
}
