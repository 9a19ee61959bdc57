package apps

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/addon/values"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/inventory"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// The values that `load` was given are in a Secret, so that every control plane uses them from then on.
const valuesKey = "values.json"

func valuesSecret(name string) kube.Ref {
	return kube.Ref{APIVersion: "v1", Kind: "Secret", Namespace: "kube-system", Name: "kubeferry-values-" + name}
}

func storedValues(ctx context.Context, api kube.API, name string) (values.Values, error) {
	secret, err := api.Secret(ctx, valuesSecret(name).Name)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, step.Unknown(err)
	}
	return values.Parse(secret.Data[valuesKey])
}

// siteWith returns the kit's settings for an add-on, with the values of `load` over them.
func siteWith(s *session.Session, name string, given values.Values) addon.Site {
	inKit := s.Kit.Cluster.Addons[name]
	return addon.Site{Values: values.Merge(inKit.Values, given), Patches: inKit.Patches, SkipImages: inKit.SkipImages}
}

// siteOf returns the settings that an add-on has now.
func siteOf(ctx context.Context, s *session.Session, api kube.API, name string) (addon.Site, error) {
	given, err := storedValues(ctx, api, name)
	return siteWith(s, name, given), err
}

// readSite returns the settings that the add-on is to have.
func (a bundled) readSite(ctx context.Context, api kube.API) (addon.Site, error) {
	if given, isGiven := a.Values[a.Name]; isGiven {
		return siteWith(a.s, a.Name, given), nil
	}
	stored, err := storedValues(ctx, api, a.Name)
	if len(stored) > 0 && !a.Helm {
		return addon.Site{}, step.Fatal(step.Advise(
			fmt.Errorf("the cluster has values for add-on %s, which this version of it cannot take", a.Name),
			"give its chart as `helm:`, or drop the values with `kubectl -n kube-system delete secret %s`",
			valuesSecret(a.Name).Name))
	}
	return siteWith(a.s, a.Name, stored), err
}

// removeValues leaves the values of an add-on whose data has stayed. Without them, a later load resets passwords.
func (b bundle) removeValues(ctx context.Context, api kube.API, inv *inventory.Inventory) error {
	if !slices.ContainsFunc(inv.Entries, func(e inventory.Entry) bool { return !e.IsCRD() }) {
		return api.Remove(ctx, valuesSecret(inv.Name))
	}
	stored, err := storedValues(ctx, api, inv.Name)
	if len(stored) > 0 {
		b.s.Out.Linef("note: the values of add-on %s stay with its data, and a later load uses them", inv.Name)
	}
	return err
}

// saveValues is for values that have come up. Until then the earlier ones hold.
func (a bundled) saveValues(ctx context.Context, api kube.API) error {
	given, isGiven := a.Values[a.Name]
	if !isGiven {
		return nil
	}
	ref := valuesSecret(a.Name)
	if len(given) == 0 {
		return api.Remove(ctx, ref)
	}
	data, err := json.Marshal(given)
	if err != nil {
		return err
	}
	list, err := json.Marshal([]corev1.Secret{{
		TypeMeta:   metav1.TypeMeta{APIVersion: ref.APIVersion, Kind: ref.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: ref.Name},
		Data:       map[string][]byte{valuesKey: data},
	}})
	if err != nil {
		return err
	}
	secret, err := kube.ParseList(list, ref.Namespace, a.Name)
	if err != nil {
		return err
	}
	return api.Apply(ctx, secret[0])
}

// images names those that the node's bundles have, for any role.
func (b bundle) images() (names addon.Bundled) {
	for _, root := range b.s.State.InUse() {
		for _, image := range b.s.Bundles.Contents(root).Images {
			names = append(names, image.Name(), image.NameByDigest())
		}
	}
	return names
}

// SiteSettings returns all that the site has set in the node's add-ons, as far as the cluster answers.
func SiteSettings(ctx context.Context, s *session.Session) (all []addon.Site) {
	for _, settings := range s.Kit.Cluster.Addons {
		all = append(all, addon.Site{Values: settings.Values, Patches: settings.Patches})
	}
	for _, root := range s.State.InUse() {
		for _, a := range s.Bundles.Share(root).Addons {
			if !a.Helm {
				continue
			}
			step.Unless(s.WithAPI(func(ctx context.Context, api kube.API) error {
				given, err := storedValues(ctx, api, a.Name)
				all = append(all, addon.Site{Values: given})
				return err
			}))(ctx)
		}
	}
	return all
}

// secrets hides a site's values in what others say.
type secrets struct{ site addon.Site }

func (h secrets) hide(err error) error {
	if err == nil || h.site.IsZero() {
		return err
	}
	hidden := errors.New(h.site.Hide(err.Error()))
	if step.IsFatal(err) {
		return step.Fatal(hidden)
	}
	return hidden
}

func (h secrets) explain(s *session.Session, of kube.PodFilter) func(context.Context) string {
	return func(ctx context.Context) string { return h.site.Hide(s.Clients.ExplainPods(of)(ctx)) }
}
