package inventory

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/node/step"
)

const (
	format     = 1
	namePrefix = "kubeferry-addon-"
	label      = "kubeferry.io/addon"
	dataKey    = "addon.json"
)

func configMap(name string) kube.Ref {
	return kube.Ref{APIVersion: "v1", Kind: "ConfigMap", Namespace: "kube-system", Name: name}
}

// Read returns nil for an add-on that has no inventory.
func Read(ctx context.Context, api kube.API, addon string) (*Inventory, error) {
	stored, err := api.ConfigMap(ctx, namePrefix+addon)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, step.Unknown(err)
	}
	inv := &Inventory{}
	err = json.Unmarshal([]byte(stored.Data[dataKey]), inv)
	if inv.Format > format {
		return nil, step.Fatal(fmt.Errorf("the inventory format %d of add-on %s needs a newer nodeinstall; this one reads %d",
			inv.Format, addon, format))
	}
	if err != nil || inv.Name != addon {
		return nil, step.Fatal(step.Advise(fmt.Errorf("the inventory of add-on %s is damaged", addon),
			"run `kubectl -n kube-system delete configmap %s`, then the same command again", stored.Name))
	}
	return inv, nil
}

// All returns every add-on's, in the order of their names.
func All(ctx context.Context, api kube.API) (all []*Inventory, _ error) {
	listed, err := api.List(ctx, configMap(""), label)
	if err != nil {
		return nil, step.Unknown(err)
	}
	for _, m := range listed {
		inv, err := Read(ctx, api, m.Labels[label])
		if err != nil {
			return nil, err
		}
		if inv != nil {
			all = append(all, inv)
		}
	}
	return all, nil
}

// Save writes the inventory, or deletes one that lists nothing. The caller holds the add-on's lock.
func (inv *Inventory) Save(ctx context.Context, api kube.API) error {
	name := namePrefix + inv.Name
	if len(inv.Entries) == 0 && !inv.Helm {
		return api.Remove(ctx, configMap(name))
	}
	inv.Format = format
	data, err := json.Marshal(inv)
	if err != nil {
		return err
	}
	stored, err := api.ConfigMap(ctx, name)
	if err != nil && !apierrors.IsNotFound(err) || stored.Data[dataKey] == string(data) {
		return err
	}
	return api.SaveConfigMap(ctx, corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{label: inv.Name}, ResourceVersion: stored.ResourceVersion,
		},
		Data: map[string]string{dataKey: string(data)},
	})
}
