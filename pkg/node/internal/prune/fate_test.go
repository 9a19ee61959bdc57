package prune

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/pkg/node/internal/inventory"
)

func entry(apiVersion, kind, name string) inventory.Entry {
	return inventory.Entry{ID: addon.ID{APIVersion: apiVersion, Kind: kind, Namespace: "shop", Name: name}}
}

func TestWhatBecomesOfAnObject(t *testing.T) {
	type entries = []inventory.Entry
	settings, secret := entry("v1", "ConfigMap", "a"), entry("v1", "Secret", "a")
	set, database := entry("apps/v1", "StatefulSet", "db"), entry("example.com/v1", "Database", "db")
	foreign, kept, elsewhere, newer := settings, settings, database, database
	foreign.Foreign = true
	kept.Keep = true
	elsewhere.Namespace = "other"
	newer.APIVersion = "example.com/v2"
	volume := func(owner string) []metav1.ObjectMeta {
		owners := []metav1.OwnerReference{{Kind: owner, Name: "db"}}
		return []metav1.ObjectMeta{{Name: "data", Namespace: "shop", OwnerReferences: owners}}
	}
	inherited := secret
	inherited.Inherited = true
	marked := &metav1.ObjectMeta{Annotations: map[string]string{inventory.ResourcePolicy: "keep"}}
	core := &metav1.ObjectMeta{Namespace: "shop", Annotations: map[string]string{kube.Stamp("kubeferry"): "a"}}
	for name, c := range map[string]struct {
		facts
		// want is for the first that leaves, and purged the same with purge.
		want, purged Action
	}{
		"an ordinary object":        {facts{leaving: entries{settings}}, Delete, Delete},
		"one that is gone":          {facts{leaving: entries{settings}, live: []*metav1.ObjectMeta{nil}}, Forget, Forget},
		"the site's own":            {facts{leaving: entries{foreign}}, Yield, Yield},
		"kubeferry's own":           {facts{leaving: entries{settings}, live: []*metav1.ObjectMeta{core}}, Yield, Yield},
		"Kubernetes' own":           {facts{leaving: entries{entry("v1", "Namespace", "default")}}, Yield, Yield},
		"another add-on's":          {facts{leaving: entries{settings}, others: entries{settings}}, Yield, Yield},
		"one that asks":             {facts{leaving: entries{kept}}, Keep, Delete},
		"a claim":                   {facts{leaving: entries{entry("v1", "PersistentVolumeClaim", "a")}}, Keep, Delete},
		"a namespace":               {facts{leaving: entries{entry("v1", "Namespace", "shop")}}, DeleteIfEmpty, Delete},
		"a claim's owner":           {facts{leaving: entries{database}, volumes: volume("Database")}, Keep, Delete},
		"one that a user marked":    {facts{leaving: entries{settings}, live: []*metav1.ObjectMeta{marked}}, Keep, Delete},
		"one from before a failure": {facts{leaving: entries{inherited}}, Keep, Delete},
		"a set that deletes claims": {facts{leaving: entries{set}, volumes: volume("StatefulSet")}, Keep, Delete},
		"a password to data": {
			facts{leaving: entries{secret, set}, staying: entries{kept}, volumes: volume("")}, Keep, Delete,
		},
		"another's password":  {facts{leaving: entries{secret}, volumes: volume("")}, Keep, Delete},
		"a password, no data": {facts{leaving: entries{secret, set}}, Delete, Delete},
		"a renamed Secret": {
			facts{leaving: entries{secret}, staying: entries{set}, volumes: volume("")}, Delete, Delete,
		},
		"in a newer API":             {facts{leaving: entries{database}, staying: entries{newer}}, Forget, Forget},
		"moved to another namespace": {facts{leaving: entries{database}, staying: entries{elsewhere}}, Delete, Delete},
		"of a kind with no namespaces": {
			facts{leaving: entries{database}, staying: entries{elsewhere}, live: []*metav1.ObjectMeta{{}}}, Forget, Forget,
		},
		"a CRD": {facts{leaving: entries{entry("apiextensions.k8s.io/v1", "CustomResourceDefinition", "a")}}, Keep, Delete},
	} {
		for len(c.live) < len(c.leaving) {
			c.live = append(c.live, &metav1.ObjectMeta{Namespace: "shop"})
		}
		got := c.fates()[0].Action
		c.purge = true
		if purged := c.fates()[0].Action; got != c.want || purged != c.purged {
			t.Errorf("%s: got %d and, purged, %d; want %d and %d", name, got, purged, c.want, c.purged)
		}
	}
}
