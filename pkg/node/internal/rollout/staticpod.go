package rollout

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/containerd"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// replacePod writes a static pod's manifest twice. The kubelet starts a new pod
// only once the old one is gone, and if it is not, looks again after 10 to 15
// seconds. So the first write only ends the old pod, and the second is started
// at once. Both are whole manifests, so a crash between them leaves a pod that works.
func replacePod(ctx context.Context, s *session.Session, c component.Component, manifest ledger.File) error {
	old, err := s.Host.Runtime.StaticPod(ctx, c.Name)
	if err == nil && old.Annotations != nil && s.Host.IsActive(ctx, config.Kubelet) {
		if err := awaitFirstSync(ctx, s); err != nil {
			return err
		}
		interim := manifest
		key := []byte(config.InputsAnnotation + ": ")
		interim.Data = bytes.Replace(manifest.Data, key, append(key, "interim-"...), 1)
		if err := s.Write(ctx, interim); err != nil {
			return err
		}
		stopped := func(ctx context.Context) error {
			pod, _ := s.Host.Runtime.StaticPod(ctx, c.Name)
			if pod.Running && maps.Equal(pod.Annotations, old.Annotations) {
				return errors.New("it is stopping")
			}
			return nil
		}
		// If this runs out, the kubelet only takes longer.
		w := step.Wait{For: "the old " + c.Name, Probe: stopped, Steady: podCleanup, Limit: time.Minute}
		if err := s.Run.Until(ctx, w); ctx.Err() != nil {
			return err
		}
	}
	return s.Write(ctx, manifest)
}

// podCleanup is about how long the kubelet takes to release a pod whose container has stopped.
const podCleanup = 2 * time.Second

// firstSync is how long a kubelet that has just started may take to set up the pods that it finds.
const firstSync = 5 * time.Second

// awaitFirstSync lets a new kubelet settle. If a pod is taken away while the kubelet
// sets it up, that waits two minutes for the pod's volumes before it starts the successor.
func awaitFirstSync(ctx context.Context, s *session.Session) error {
	settled := func(ctx context.Context) error {
		unit, err := s.Host.Units.State(ctx, config.Kubelet)
		if err == nil && time.Since(unit.ActiveSince) < firstSync {
			return errors.New("it has just started")
		}
		return err
	}
	// The limit covers a clock that has stepped back, and a kubelet that keeps crashing.
	if err := s.Run.Until(ctx, step.Wait{For: "the kubelet", Probe: settled, Limit: firstSync}); ctx.Err() != nil {
		return err
	}
	return nil
}

// StopControlPlane stops the static pods, and the kubelet that would start them again.
func StopControlPlane(ctx context.Context, s *session.Session) error {
	if !s.Kit.Node.Has(cluster.ControlPlane) {
		return nil
	}
	if err := s.Host.Units.Stop(ctx, config.Kubelet); err != nil {
		return err
	}
	if !s.Host.IsActive(ctx, config.Containerd) {
		return nil
	}
	return s.Host.Runtime.RemovePods(ctx, containerd.ControlPlanePods)
}
