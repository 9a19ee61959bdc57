// Package apps puts a bundle's images on a node, and its objects in the cluster.
package apps

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// Objects is a set of objects that a control plane keeps applied.
type Objects struct {
	Name string
	// Choose returns those that are this node's to apply, given the cluster's record.
	Choose func(context.Context, record.Record) ([]kube.Object, error)
	// Edits is true if changes that others made to the workloads' pods count as differences.
	Edits bool
	// Limit, if set, bounds the wait for each.
	Limit time.Duration
}

func (o Objects) choose(ctx context.Context, api kube.API) ([]kube.Object, error) {
	r, err := record.Read(ctx, api)
	if err != nil {
		return nil, step.Unknown(err)
	}
	return o.Choose(ctx, r)
}

// Outdated returns those that the cluster does not hold as they should be, and how each differs.
func (o Objects) Outdated(ctx context.Context, s *session.Session) ([]kube.Object, []step.Change) {
	var chosen []kube.Object
	failures := step.Unless(s.WithAPI(func(ctx context.Context, api kube.API) (err error) {
		chosen, err = o.choose(ctx, api)
		return err
	}))(ctx)
	each := make([][]step.Change, len(chosen))
	// The runner notices an interrupt.
	_ = parallel.Each(ctx, kube.Connections, chosen, func(i int, object kube.Object) error {
		each[i] = step.Unless(s.WithAPI(func(ctx context.Context, api kube.API) error {
			return o.compare(ctx, api, object)
		}))(ctx)
		return nil
	})
	var outdated []kube.Object
	for i, object := range chosen {
		if len(each[i]) > 0 {
			outdated = append(outdated, object)
		}
	}
	return outdated, append(failures, slices.Concat(each...)...)
}

func (o Objects) compare(ctx context.Context, api kube.API, object kube.Object) error {
	difference, err := api.Differs(ctx, object)
	if err == nil && difference == "" && o.Edits {
		var edited bool
		if edited, err = api.Edited(ctx, object); edited {
			difference = "the pods of " + object.String() + " were edited"
		}
	}
	if err != nil {
		return step.Unknown(fmt.Errorf("read %s: %w", object, err))
	}
	if difference != "" {
		return errors.New(difference)
	}
	return nil
}

// Step applies them, in order.
func (o Objects) Step(s *session.Session) step.Step {
	return step.Step{
		Name:  o.Name,
		Phase: "cluster",
		Check: func(ctx context.Context) []step.Change {
			_, changes := o.Outdated(ctx, s)
			return changes
		},
		Apply: func(ctx context.Context) error { return o.Apply(ctx, s) },
	}
}

// Apply applies them, in order.
func (o Objects) Apply(ctx context.Context, s *session.Session) error {
	var chosen []kube.Object
	err := s.UntilAPI(ctx, "the API", func(ctx context.Context, api kube.API) (err error) {
		chosen, err = o.choose(ctx, api)
		return err
	})
	if err != nil {
		return err
	}
	for _, object := range chosen {
		// A kind or a webhook that an earlier object brings may take a moment.
		err := s.Run.Until(ctx, step.Wait{
			For:     "the API to accept " + object.String(),
			Explain: s.Clients.ExplainPods,
			Limit:   o.Limit,
			Probe: s.WithAPI(func(ctx context.Context, api kube.API) error {
				err := api.Apply(ctx, object)
				if kube.Rejected(err) {
					return step.Fatal(err)
				}
				return err
			}),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Settled says what some applied objects have yet to do.
func Settled(ctx context.Context, api kube.API, objects []kube.Object) error {
	var errs []error
	for _, o := range objects {
		errs = append(errs, api.Settled(ctx, o))
	}
	return errors.Join(errs...)
}
