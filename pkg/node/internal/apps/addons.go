package apps

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// Mode says how much an operation cares about a bundle's add-ons.
type Mode int

// The modes.
const (
	// Attempt gives them a short while, and only warns: a broken application must not block the node's own care.
	Attempt Mode = iota
	// Require waits for them, and fails with them.
	Require
	Skip
)

const attemptLimit = 30 * time.Second

type addon struct {
	archive.Addon
	s    *session.Session
	root digest.Digest
}

// AddonSteps apply a bundle's add-ons, each once the one before it runs.
func AddonSteps(s *session.Session, root digest.Digest, mode Mode) (steps []step.Step) {
	if mode == Skip {
		return nil
	}
	var limit time.Duration
	if mode == Attempt {
		limit = attemptLimit
	}
	for _, described := range s.Bundles.Share(root).Addons {
		a := addon{described, s, root}
		apply := Objects{Name: "apply add-on " + a.Name, Choose: a.toApply, Limit: limit}.Step(s)
		await := a.awaitStep(limit)
		apply.Optional = mode == Attempt
		await.Optional = mode == Attempt
		steps = append(steps, apply, await)
	}
	return steps
}

// mine reports whether it is this node's to apply, which it is unless another node has applied another version since.
func (a addon) mine(r record.Record) bool {
	if a.root == a.s.State.ControlPlane {
		return r.Release.Digest == a.s.Bundles.Release(a.root)
	}
	loading := a.s.Bundles.Source != nil && a.s.Bundles.Source.Digest() == a.root
	return loading || r.Addons[a.Name] == "" || a.cameUp(r)
}

func (a addon) cameUp(r record.Record) bool { return r.Addons[a.Name] == a.Objects.Digest }

func (a addon) toApply(ctx context.Context, r record.Record) ([]kube.Object, error) {
	if !a.mine(r) {
		return nil, nil
	}
	objects, err := a.objects(ctx)
	// A Job runs once, and may then remove itself.
	return slices.DeleteFunc(objects, func(o kube.Object) bool { return o.GetKind() == "Job" && a.cameUp(r) }), err
}

func (a addon) objects(ctx context.Context) ([]kube.Object, error) {
	r, err := a.s.Bundles.Open(ctx, a.root, a.Objects)
	if err != nil {
		return nil, step.Fatal(err)
	}
	data, err := fetch.ReadAll(r, a.Objects.Size)
	if err != nil {
		return nil, step.Fatal(err)
	}
	return kube.ParseList(data, a.Namespace, a.Name)
}

func (a addon) awaitStep(limit time.Duration) step.Step {
	with := func(dry bool) func(context.Context) error {
		return a.s.WithAPI(func(ctx context.Context, api kube.API) error {
			return record.Amend(ctx, api, dry, func(r *record.Record) error { return a.recordIfUp(ctx, api, r) })
		})
	}
	w := step.Wait{For: "add-on " + a.Name, Probe: with(false), Explain: a.s.Clients.ExplainPods, Limit: limit}
	await := a.s.Run.Await("cluster", w)
	await.Check = step.Unless(with(true))
	return await
}

func (a addon) recordIfUp(ctx context.Context, api kube.API, r *record.Record) error {
	if !a.mine(*r) || a.cameUp(*r) {
		return nil
	}
	objects, err := a.objects(ctx)
	if err != nil {
		return err
	}
	if err := Settled(ctx, api, objects); err != nil {
		return step.Advise(fmt.Errorf("add-on %s has not come up: %w", a.Name, err),
			"see why with `kubectl get pods -A`; fix that, or give the nodes a corrected bundle %s",
			a.s.Bundles.Contents(a.root).Name)
	}
	if r.Addons == nil {
		r.Addons = map[string]digest.Digest{}
	}
	r.Addons[a.Name] = a.Objects.Digest
	return nil
}
