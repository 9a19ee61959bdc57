package keys

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/rollout"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// A kubelet keeps a pod's token for up to a day, and only in memory. So a restart
// is what gives its pods new ones. Its Node has this annotation until they use those.
const (
	tokensAnnotation = "kubeferry.io/old-tokens"
	restartDue       = "restart-due"
	restarted        = "restarted"
	// rereadTime lets the kubelet write the new tokens, and the pods read them, as clients do once a minute.
	rereadTime = 90 * time.Second
)

// markNodes asks every node's agent to renew its pods' tokens. One that is off does so when it is back.
func markNodes(ctx context.Context, s *session.Session) error {
	var names []string
	err := ask(ctx, s, "list the nodes", func(ctx context.Context, _ kube.API) error {
		nodes, err := record.OwnNodes(ctx, s)
		names = nil
		for _, n := range nodes {
			names = append(names, n.Name)
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := setMark(ctx, s, name, new(restartDue)); err != nil {
			return err
		}
	}
	return ask(ctx, s, "wake the nodes", func(ctx context.Context, api kube.API) error {
		return record.Amend(ctx, api, false, func(r *record.Record) error {
			r.Tokens = rand.Text()
			return nil
		})
	})
}

func setMark(ctx context.Context, s *session.Session, node string, mark *string) error {
	return ask(ctx, s, "annotate the node "+node, func(ctx context.Context, api kube.API) error {
		if err := api.PatchNode(ctx, node, kube.Annotate(tokensAnnotation, mark)); !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
}

// Tokens is how far a node is with its pods' new tokens.
type Tokens int

// The states.
const (
	Current Tokens = iota
	RestartDue
	Spreading
)

// OwnTokens says how far this node is, and removes its mark when the time has come.
func OwnTokens(ctx context.Context, s *session.Session) (Tokens, error) {
	api, err := s.Clients.API()
	if err != nil {
		return Current, err
	}
	object, err := api.Node(ctx, s.Kit.Node.Name)
	switch mark := object.Annotations[tokensAnnotation]; {
	case apierrors.IsNotFound(err):
		return Current, nil
	case err != nil || mark == "":
		return Current, err
	case mark != restarted:
		return RestartDue, nil
	}
	unit, err := s.Host.Units.State(ctx, config.Kubelet)
	if err != nil || unit.Active != "active" || time.Since(unit.ActiveSince).Abs() < rereadTime {
		return Spreading, err
	}
	done := kube.Annotate(tokensAnnotation, nil)
	done.Metadata.ResourceVersion = object.ResourceVersion
	return Current, api.PatchNode(ctx, object.Name, done)
}

// RenewTokens restarts the kubelet if that is due, on a server in its turn. The caller has the host's lock.
func RenewTokens(ctx context.Context, s *session.Session) error {
	if state, err := OwnTokens(ctx, s); err != nil || state != RestartDue {
		return err
	}
	s.Out.Linef("restarting the kubelet, so that its pods get tokens from the new key")
	kubelet := component.Component{Name: component.KubeletName, Unit: config.Kubelet, Ready: component.ServesPods}
	d := rollout.Disruption{
		Name:  kubelet.Name,
		Apply: func(ctx context.Context) error { return s.Host.Units.Restart(ctx, kubelet.Unit) },
		Ready: readiness.Of(s, s.Node(), kubelet),
		Spare: func(context.Context, etcd.Client) error { return nil },
	}
	d.Ready.Steady = rollout.Steady // The old one may answer for a moment.
	if err := rollout.Disrupt(ctx, s, d); err != nil {
		return err
	}
	return setMark(ctx, s, s.Kit.Node.Name, new(restarted))
}

// awaitEndOfUse holds the first control plane back from dropping the old token key while anything needs it.
func awaitEndOfUse(ctx context.Context, s *session.Session, next standing) error {
	err := s.WithEtcd(func(ctx context.Context, c etcd.Client) error {
		if done, err := rewritten.Get(ctx, c); err != nil || done == next.uses() {
			return err
		}
		return step.Advise(fmt.Errorf("%w, so nothing was changed", errNotRewritten), "run `nodeinstall repair` here")
	})(ctx)
	if err != nil || s.Run.DryRun {
		return err
	}
	if err := RenewTokens(ctx, s); err != nil { // The agent cannot, while this command has the host.
		return err
	}
	probe := func(ctx context.Context) error { return checkNoOldTokens(ctx, s) }
	return s.Run.Until(ctx, step.Wait{For: "the pods to use their new tokens", Probe: probe})
}

// checkNoOldTokens passes over a node that is not Ready: its pods get new tokens when it is back.
func checkNoOldTokens(ctx context.Context, s *session.Session) error {
	if _, err := OwnTokens(ctx, s); err != nil {
		return err
	}
	nodes, err := record.OwnNodes(ctx, s)
	if err != nil {
		return err
	}
	var marked []string
	for _, n := range nodes {
		if n.Annotations[tokensAnnotation] != "" && kube.NodeReady(n) == nil {
			marked = append(marked, n.Name)
		}
	}
	if len(marked) == 0 {
		return nil
	}
	return step.Advise(
		fmt.Errorf("pods on %s may still use old ones, which takes about two minutes", strings.Join(marked, ", ")),
		"if that lasts, run `nodeinstall repair` on %s", marked[0])
}
