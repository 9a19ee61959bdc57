package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

// kubeadmStep has kubeadm make the static pods, into the node's state. They
// reach the kubelet later, one at a time.
func (m *machine) kubeadmStep() (step.Step, error) {
	release := m.share(m.state.ControlPlane)
	input, err := m.node.Kubeadm(release)
	return step.Step{
		Name: "make the control plane with kubeadm", Phase: "host",
		Check: step.Unless(func(context.Context) error {
			if m.state.PodsInput != input.Digest() {
				return errors.New("its configuration is new")
			}
			return nil
		}),
		Apply: func(ctx context.Context) error {
			pods, err := runKubeadm(ctx, input)
			if err != nil {
				return err
			}
			m.state.Pods, m.state.PodsInput = pods, input.Digest()
			return m.save()
		},
	}, err
}

func runKubeadm(ctx context.Context, input config.Kubeadm) (map[string]string, error) {
	const dir = home + "/kubeadm"
	defer os.RemoveAll(dir)
	err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir+"/patches", 0o700))
	for name, data := range input {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	if err != nil {
		return nil, err
	}
	cmd := host.Command(ctx, config.Bin+"kubeadm", "init", "phase", "control-plane", "all", "--config=config.yaml", "--dry-run")
	cmd.Dir, cmd.Env = dir, append(cmd.Env, "KUBEADM_INIT_DRYRUN_DIR="+dir)
	if _, err := host.Output(cmd); err != nil {
		return nil, fmt.Errorf("%w\ncheck the extraArgs and kubeadm sections of cluster.yaml", err)
	}
	pods := map[string]string{}
	for _, name := range config.StaticPods() {
		data, err := os.ReadFile(filepath.Join(dir, name+".yaml"))
		if err != nil {
			return nil, err
		}
		pods[name] = string(data)
	}
	return pods, nil
}

// staticPod is one of the control plane's programs.
type staticPod struct {
	*machine
	name        string
	credentials []ledger.File
}

func (p staticPod) file() (ledger.File, string, error) {
	if p.state.Pods[p.name] == "" {
		return ledger.File{}, "", fmt.Errorf("%s%s.yaml is missing; kubeadm will make it", config.Manifests, p.name)
	}
	return config.StaticPod(p.name, p.state.Pods[p.name], p.credentials)
}

// step writes the pod's file. The API server restarts only in its turn.
func (p staticPod) step() step.Step {
	return step.Step{
		Name: "start " + p.name, Phase: "control plane",
		Check: func(ctx context.Context) []Change {
			f, _, err := p.file()
			if err != nil {
				return []Change{{What: err.Error()}}
			}
			return p.ledger.Diff(ctx, "", []ledger.File{f})
		},
		Apply: func(ctx context.Context) error {
			f, _, err := p.file()
			if err != nil {
				return err
			}
			if old, _ := p.cri.StaticPod(ctx, p.name); p.name != config.APIServer || !old.Running {
				return p.write(ctx, "", f)
			}
			return p.inTurn(ctx, p.name, nil, func(protected bool) error {
				if err := p.write(ctx, "", f); err != nil || !protected {
					return err
				}
				return p.run.Until(ctx, p.wait())
			})
		},
	}
}

func (p staticPod) wait() step.Wait {
	var before *uint32
	wanted := sync.OnceValues(func() (string, error) { // kubeadm has run by the first probe.
		_, inputs, err := p.file()
		return inputs, err
	})
	return p.watching(step.Wait{
		For: p.name,
		Probe: func(ctx context.Context) error {
			pod, err := p.cri.StaticPod(ctx, p.name)
			inputs, fileErr := wanted()
			switch {
			case err != nil || fileErr != nil:
				return errors.Join(err, fileErr)
			case pod.Annotations[config.InputsAnnotation] != inputs:
				return fmt.Errorf("the kubelet has not replaced the old %s", p.name)
			case before == nil:
				before = &pod.Crashes
			}
			switch {
			case !pod.Running && pod.Crashes >= *before+2:
				return step.Fatal(fmt.Errorf("%s keeps stopping; its last log lines are\n%s", p.name, pod.Log(logLines)))
			case !pod.Running:
				return fmt.Errorf("%s is not running", p.name)
			case p.name == config.APIServer:
				return p.apiReady(ctx, p.node.Node)
			}
			return nil
		},
		Explain: func(ctx context.Context) string {
			if pod, err := p.cri.StaticPod(ctx, p.name); err == nil && !pod.Running {
				return pod.Log(logLines)
			}
			return ""
		},
	}, config.Kubelet, config.Containerd)
}
