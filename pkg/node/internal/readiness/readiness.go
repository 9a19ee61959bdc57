// Package readiness holds the evidence that a node's parts work.
package readiness

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/containerd"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const (
	// crashLimit is how many crashes during one wait show that waiting is no use.
	crashLimit = 5
	logLines   = 10
)

// Running reports whether a component has a process, working or not.
func Running(ctx context.Context, s *session.Session, c component.Component) (bool, error) {
	if c.Stage != component.ControlPlane {
		unit, err := s.Host.Units.State(ctx, c.Unit)
		return unit.Running(), err
	}
	pod, err := s.Host.Runtime.StaticPod(ctx, c.Name)
	return pod.Running, err
}

// Of is the wait for a component to work with its current files.
func Of(s *session.Session, n desired.Node, c component.Component) step.Wait {
	if c.Stage == component.ControlPlane {
		w := staticPod(s, n, c)
		if c.Ready == component.ServesAPI {
			w = authorizing(s, n.Node.Node, w)
		}
		return Watching(s, w, config.Kubelet, config.Containerd)
	}
	return Watching(s, step.Wait{
		For: c.Name,
		Probe: func(ctx context.Context) error {
			unit, err := s.Host.Units.State(ctx, c.Unit)
			switch {
			case err != nil:
				return step.Unknown(err)
			case unit.Active != "active":
				return fmt.Errorf("%s is %s (%s)", c.Unit, unit.Active, unit.Sub)
			}
			return Serving(ctx, s, n, c)
		},
		Log: UnitLog(s, c.Unit),
	}, c.Unit)
}

// UnitLog explains a failed wait by a unit's last log lines, unless it is only taking its time to stop.
func UnitLog(s *session.Session, name string) func(context.Context) string {
	return func(ctx context.Context) string {
		if unit, _ := s.Host.Units.State(ctx, name); unit.Active == "deactivating" {
			return ""
		}
		return crashLog(s.Host.Units.Journal(ctx, name, logLines))
	}
}

// Serving says why a component that runs does not do its job.
func Serving(ctx context.Context, s *session.Session, n desired.Node, c component.Component) error {
	switch c.Ready {
	case component.ServesQuorum:
		return s.WithEtcd(func(ctx context.Context, c etcd.Client) error { return c.Serves(ctx, n.Address) })(ctx)
	case component.ServesCRI:
		return s.Host.Runtime.Ready(ctx)
	case component.ServesPods:
		return kubeletAnswers(ctx, s, n)
	case component.ServesAPI:
		return s.Clients.APIReady(ctx, n.Node.Node)
	case component.Runs:
	}
	return nil
}

func kubeletAnswers(ctx context.Context, s *session.Session, n desired.Node) error {
	if err := s.Host.Peers.Dial(ctx, net.JoinHostPort(n.Address, "10250")); err != nil {
		return fmt.Errorf("the kubelet does not answer: %w", err)
	}
	return nil
}

func staticPod(s *session.Session, n desired.Node, c component.Component) step.Wait {
	inputs := config.StaticPodInputs(c.Name, n.Pods[c.Name], n.Credentials)
	log := func(pod containerd.Pod) string {
		return cmp.Or(crashLog(s.Host.Text(pod.LogPath)), pod.Failure)
	}
	var crashesBefore *uint32
	probe := func(ctx context.Context) error {
		pod, err := s.Host.Runtime.StaticPod(ctx, c.Name)
		switch {
		case err != nil:
			return step.Unknown(err)
		case pod.Annotations == nil:
			return fmt.Errorf("the kubelet has not started %s", c.Name)
		case pod.Annotations[config.InputsAnnotation] != inputs:
			return fmt.Errorf("the kubelet has not replaced the old %s", c.Name)
		case crashesBefore == nil:
			crashesBefore = &pod.Crashes
		}
		switch {
		case pod.Running:
			return Serving(ctx, s, n, c)
		case pod.Crashes >= *crashesBefore+2:
			return step.Fatal(&CrashLoop{c.Name, log(pod)})
		}
		return fmt.Errorf("%s is not running", c.Name)
	}
	return step.Wait{For: c.Name, Probe: probe, Explain: func(ctx context.Context) string {
		pod, _ := s.Host.Runtime.StaticPod(ctx, c.Name)
		if !pod.Running && pod.Annotations[config.InputsAnnotation] == inputs {
			return log(pod)
		}
		return ""
	}}
}

// Watching ends a wait, with the unit's log, when a unit that it depends on keeps crashing.
func Watching(s *session.Session, w step.Wait, units ...string) step.Wait {
	probe := w.Probe
	before := map[string]uint32{}
	var looked time.Time
	w.Probe = func(ctx context.Context) error {
		err := probe(ctx)
		if err == nil || time.Since(looked) < time.Second {
			return err
		}
		looked = time.Now()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second) // The probe may have used its time.
		defer cancel()
		for _, name := range units {
			unit, stateErr := s.Host.Units.State(ctx, name)
			first, seen := before[name]
			if stateErr == nil && (!seen || unit.Restarts < first) {
				before[name] = unit.Restarts
			} else if unit.Restarts >= first+crashLimit {
				return step.Fatal(&CrashLoop{name, crashLog(s.Host.Units.Journal(ctx, name, traceLines))})
			}
		}
		return err
	}
	return w
}
