// Package extras keeps the cluster's optional components as its bundle has them, and says whether they work.
// Nothing else depends on them, so their steps only warn of a failure, and none waits for a pod.
package extras

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/apps"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/inventory"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const (
	// label is on each extra's ServiceAccount, which is applied before the rest and deleted after it.
	// So one list finds every extra that has left anything, also after a crash or a restore.
	label = "kubeferry.io/extra"
	// patience bounds each wait for the API.
	patience = 30 * time.Second
)

// keeper is one control plane's view of the extras.
type keeper struct {
	s      *session.Session
	node   desired.Node
	wanted []string
}

func newKeeper(s *session.Session, n desired.Node) keeper {
	k := keeper{s: s, node: n}
	if n.Has(cluster.ControlPlane) {
		k.wanted = component.All(n).Extras()
	}
	return k
}

// Steps have a control plane remove the extras that its bundle lacks, and apply those that it has.
// With thorough, changes that others made to their pods count as differences.
func Steps(s *session.Session, n desired.Node, thorough bool) []step.Step {
	k := newKeeper(s, n)
	steps := []step.Step{k.removeStep()}
	if len(k.wanted) > 0 {
		apply := apps.Objects{Name: "apply the extras", Choose: k.choose, Edits: thorough, Limit: patience}.Step(s)
		apply.Optional = true
		steps = append(steps, apply)
	}
	return steps
}

func (k keeper) objects(extra string) ([]kube.Object, error) {
	n := k.node
	return config.Objects(n.Cluster, n.ControlPlane, n.Kit.Authority(kit.KubernetesCA), []string{extra})
}

// isNewest is false on a control plane that must leave the cluster's objects alone.
func (k keeper) isNewest(r record.Record) bool {
	return r.HasNewestConfig(k.node.Kit.Site.Generation, k.s.Bundles.Release(k.s.State.ControlPlane))
}

func (k keeper) isInCharge(ctx context.Context, api kube.API) (bool, error) {
	r, err := record.Read(ctx, api)
	return err == nil && k.isNewest(r), step.Unknown(err)
}

func (k keeper) until(ctx context.Context, do func(context.Context, kube.API) error) error {
	return k.s.UntilAPIWithin(ctx, patience, "the API", do)
}

func (k keeper) choose(ctx context.Context, r record.Record) (chosen []kube.Object, _ error) {
	if !k.isNewest(r) {
		return nil, nil
	}
	api, err := k.s.Clients.API()
	if err != nil {
		return nil, err
	}
	for _, extra := range k.wanted {
		objects, err := k.objects(extra)
		if err != nil {
			return nil, err
		}
		rival, err := findRival(ctx, api, objects)
		if err != nil {
			return nil, err
		}
		if rival != "" {
			continue
		}
		if objects, err = withClassIfAbsent(ctx, api, objects); err != nil {
			return nil, err
		}
		chosen = append(chosen, objects...)
	}
	return chosen, nil
}

// findRival names an object which shows that the site runs such a program itself. The extra then stands back.
func findRival(ctx context.Context, api kube.API, objects []kube.Object) (string, error) {
	for _, o := range objects {
		if !slices.Contains([]string{"APIService", "DaemonSet", "Deployment"}, o.GetKind()) {
			continue
		}
		live, err := api.Metadata(ctx, o.Ref())
		if err != nil {
			return "", step.Unknown(fmt.Errorf("read %s: %w", o, err))
		}
		if live != nil && !isOnlyOurs(live, o) {
			return o.String(), nil
		}
	}
	return "", nil
}

// isOnlyOurs reports whether kubeferry applied an object as part of the cluster, and no add-on has it too.
func isOnlyOurs(live *metav1.ObjectMeta, o kube.Object) bool {
	stamped := false
	for name := range live.Annotations {
		isStamp := strings.HasPrefix(name, kube.StampPrefix)
		if name == inventory.ReleaseName || isStamp && o.GetAnnotations()[name] == "" {
			return false
		}
		stamped = stamped || isStamp
	}
	return stamped
}

func (k keeper) removeStep() step.Step {
	return step.Step{
		Name:     "remove the extras that the bundle no longer has",
		Phase:    "cluster",
		Optional: true,
		Check: step.Unless(k.s.WithAPI(func(ctx context.Context, api kube.API) error {
			names, err := k.leaving(ctx, api)
			if len(names) > 0 {
				return fmt.Errorf("the cluster still has %s", strings.Join(names, " and "))
			}
			return err
		})),
		Apply: func(ctx context.Context) error { return k.until(ctx, k.removeLeaving) },
	}
}

// leaving lists the extras that the cluster has objects of, and should not.
func (k keeper) leaving(ctx context.Context, api kube.API) ([]string, error) {
	accounts, err := api.List(ctx, kube.Ref{APIVersion: "v1", Kind: "ServiceAccount"}, label)
	if err != nil {
		return nil, step.Unknown(err)
	}
	names := slices.DeleteFunc(catalog.Extras(), func(name string) bool {
		isItsAccount := func(account metav1.ObjectMeta) bool { return account.Labels[label] == name }
		return slices.Contains(k.wanted, name) || !slices.ContainsFunc(accounts, isItsAccount)
	})
	if len(names) == 0 {
		return nil, nil
	}
	if inCharge, err := k.isInCharge(ctx, api); !inCharge {
		return nil, err
	}
	return k.withOwnAccount(ctx, api, names)
}

// withOwnAccount drops the extras whose account an add-on has taken over, as that will never go.
func (k keeper) withOwnAccount(ctx context.Context, api kube.API, names []string) (own []string, _ error) {
	for _, name := range names {
		objects, err := k.objects(name)
		if err != nil {
			return nil, err
		}
		account := objects[slices.IndexFunc(objects, func(o kube.Object) bool { return o.GetLabels()[label] != "" })]
		live, err := api.Metadata(ctx, account.Ref())
		if err != nil {
			return nil, step.Unknown(err)
		}
		if live != nil && isOnlyOurs(live, account) {
			own = append(own, name)
		}
	}
	return own, nil
}

func (k keeper) removeLeaving(ctx context.Context, api kube.API) error {
	names, err := k.leaving(ctx, api)
	if err != nil {
		return err
	}
	for _, name := range names {
		objects, err := k.objects(name)
		if err != nil {
			return err
		}
		for _, o := range slices.Backward(objects) {
			if err := remove(ctx, api, o); err != nil {
				return err
			}
		}
		if name == catalog.LocalVolumes {
			k.s.Out.Linef("note: the volumes of %s stay, and so does their data in %s", name, config.Volumes)
		}
	}
	return nil
}

// remove keeps a namespace, in which someone may have put a volume's claim.
func remove(ctx context.Context, api kube.API, o kube.Object) error {
	live, err := api.Metadata(ctx, o.Ref())
	if err != nil || live == nil || !isOnlyOurs(live, o) || o.GetKind() == "Namespace" {
		return err
	}
	return api.Remove(ctx, o.Ref())
}
