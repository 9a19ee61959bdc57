package plan

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"path"
	"slices"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/command"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/rollout"
)

func (p *plan) kubeadmInput() (input config.Kubeadm, isNew bool, err error) {
	input, err = p.node.Kubeadm(p.node.ControlPlane)
	return input, p.s.State.PodsInput != input.Digest(), err
}

// kubeadmStep has kubeadm make the static pods, into the node's state. They reach the kubelet later, one at a time.
func (p *plan) kubeadmStep() step.Step {
	return step.Step{
		Name:  "make the control plane with kubeadm",
		Phase: "host",
		Check: step.Unless(func(context.Context) error {
			_, isNew, err := p.kubeadmInput()
			if err == nil && isNew {
				return errors.New("kubeadm's configuration has changed")
			}
			return err
		}),
		Apply: func(ctx context.Context) error {
			if err := p.makePods(ctx); err != nil {
				return err
			}
			return p.s.Save()
		},
	}
}

// previewPods runs kubeadm ahead of any change, if it is installed. So a
// setting that it refuses changes nothing, and a dry run shows the flags.
func (p *plan) previewPods(ctx context.Context) error {
	if !p.node.Has(cluster.ControlPlane) || !p.s.TriesKit() {
		return nil
	}
	kubeadm := slices.DeleteFunc(p.programs(), func(f ledger.File) bool { return f.Path != config.Bin+"kubeadm" })
	if len(p.s.Ledger.Diff(ctx, kubeadm)) > 0 {
		return nil
	}
	return p.makePods(ctx)
}

func (p *plan) makePods(ctx context.Context) error {
	input, isNew, err := p.kubeadmInput()
	if err != nil || !isNew {
		return err
	}
	pods, err := runKubeadm(ctx, p.s.Host, input)
	if err != nil {
		return err
	}
	p.s.State.Pods = pods
	p.s.State.PodsInput = input.Digest()
	return nil
}

func runKubeadm(ctx context.Context, h host.Host, input config.Kubeadm) (map[string]string, error) {
	dir := "/run/kubeferry-kubeadm-" + rand.Text() // A dry run holds no lock.
	defer func() { _ = h.Files.RemoveAll(dir) }()
	if err := h.Files.MkdirAll(dir+"/patches", 0o700); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(input)) {
		if err := disk.Write(h.Files, path.Join(dir, name), input[name], 0o600); err != nil {
			return nil, err
		}
	}
	kubeadm := command.New(config.Bin+"kubeadm", "init", "phase",
		"control-plane", "all", "--config=config.yaml", "--dry-run")
	kubeadm.Dir = dir
	kubeadm.Env = []string{"KUBEADM_INIT_DRYRUN_DIR=" + dir}
	if _, err := h.Commands.Run(ctx, kubeadm); err != nil {
		return nil, step.Advise(err, "in the extraArgs and kubeadm sections, %s", rollout.CorrectTheKit)
	}
	pods := map[string]string{}
	for _, name := range config.StaticPods() {
		data, err := h.Files.ReadFile(path.Join(dir, name+".yaml"))
		if err != nil {
			return nil, err
		}
		pods[name] = string(data)
	}
	return pods, nil
}
