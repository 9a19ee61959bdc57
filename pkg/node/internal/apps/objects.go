// Package apps puts a bundle's images on a node, and its objects in the cluster.
package apps

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/addon/charts"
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
	// secrets keeps a site's values out of what the API says of the objects.
	secrets
	// keepsNewerCRDs passes over a CRD that lacks a version in which objects are stored, as an earlier chart's does.
	keepsNewerCRDs bool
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
	err := s.UntilAPIWithin(ctx, o.Limit, "the API", func(ctx context.Context, api kube.API) (err error) {
		chosen, err = o.choose(ctx, api)
		return err
	})
	if err != nil {
		return err
	}
	for i, object := range chosen {
		// A kind or a webhook that an earlier object brings may take a moment.
		err := s.Run.Until(ctx, step.Wait{
			For:     "the API to accept " + object.String(),
			Explain: o.explain(s, kube.AnyPod), // A webhook's pod may be anywhere.
			Limit:   o.Limit,
			Probe: s.WithAPI(func(ctx context.Context, api kube.API) error {
				err := api.Apply(ctx, object)
				if kube.Rejected(err) && o.keepsNewerCRDs && strings.Contains(err.Error(), "status.storedVersions") {
					s.Out.Linef("note: %s stays as it is, since objects are stored in a version that this one lacks", object)
					return nil
				}
				if kube.Rejected(err) {
					err = step.Fatal(err)
				}
				return o.hide(err)
			}),
		})
		if err != nil {
			return err
		}
		if isInstallHook(object) && (!isPostInstall(object) || i+1 < len(chosen) && isInstallHook(chosen[i+1])) {
			if err := o.awaitHook(ctx, s, object); err != nil {
				return err
			}
		}
	}
	return nil
}

func isInstallHook(o kube.Object) bool {
	return o.GetKind() == "Job" && charts.Events(o.Unstructured) != ""
}

func isPostInstall(o kube.Object) bool {
	return !strings.Contains(charts.Events(o.Unstructured), "pre-install")
}

// awaitHook holds back the objects that follow a hook, as Helm does.
func (o Objects) awaitHook(ctx context.Context, s *session.Session, hook kube.Object) error {
	return s.Run.Until(ctx, step.Wait{
		For:     "hook " + hook.String(),
		Explain: o.explain(s, kube.InNamespaces(hook.GetNamespace())),
		Limit:   o.Limit,
		Probe: s.WithAPI(func(ctx context.Context, api kube.API) error {
			return o.hide(fatalIfFailed(api.Settled(ctx, hook.Ref())))
		}),
	})
}

func fatalIfFailed(err error) error {
	if errors.Is(err, kube.ErrFailed) {
		return step.Fatal(err)
	}
	return err
}

// Settled says what some applied objects have yet to do.
func Settled(ctx context.Context, api kube.API, objects []kube.Object) error {
	var errs []error
	for _, o := range objects {
		errs = append(errs, api.Settled(ctx, o.Ref()))
	}
	return errors.Join(errs...)
}
