package node

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// stores are versions of the bundle "store", by file. Each has add-ons, with their objects as KIND/NAME.
var stores = map[string]map[string][]string{
	"store1": {
		"db":  {"Namespace/store", "PersistentVolumeClaim/store-data", "Secret/store-password", "ConfigMap/store-moved"},
		"web": {"Deployment/store-web", "ConfigMap/store-old"},
	},
	"store2": {"web": {"Deployment/store-web", "ConfigMap/store-moved"}},
}

func (b blobs) store(addons map[string][]string) archive.Contents {
	roles := []cluster.Role{cluster.ControlPlane, cluster.Worker}
	image := b.image(applicationImage, roles, fake.Program{Name: "shop"})
	c := archive.Contents{Name: "store", Images: []archive.Image{image}}
	for _, name := range []string{"db", "web"} {
		var objects []string
		for _, key := range addons[name] {
			kind, objectName, _ := strings.Cut(key, "/")
			object := fmt.Sprintf(`{"apiVersion": "v1", "kind": %q, "metadata": {"name": %q}}`, kind, objectName)
			if kind == "Deployment" {
				object = strings.Trim(fmt.Sprintf(deployment, objectName, applicationImage), "[]")
			}
			objects = append(objects, object)
		}
		if len(objects) > 0 {
			blob := b.add([]byte("[" + strings.Join(objects, ",") + "]"))
			c.Addons = append(c.Addons, archive.Addon{Name: name, Namespace: "store", Objects: blob})
		}
	}
	return c
}

var storeData = []string{"Namespace/store", "PersistentVolumeClaim/store-data", "Secret/store-password"}

func (r *rig) wantStore(want ...string) {
	r.t.Helper()
	got := slices.DeleteFunc(r.world.Objects(), func(key string) bool { return !strings.Contains(key, "/store") })
	want = slices.Sorted(slices.Values(want))
	r.want(slices.Equal(got, want), "the cluster has %v, want %v", got, want)
}

func (r *rig) loadStore() {
	r.t.Helper()
	r.mustAll("load store1", r.machines(cluster.Worker)...)
	r.mustAll("load store1", r.machines(cluster.ControlPlane)...)
}

func TestAnUpdatePrunesAllButData(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.loadStore()
		before := r.world.Objects()
		dry := fmt.Sprint(r.must("cp1", "load store2 --dry-run").result)
		r.wantText(dry, "ConfigMap store/store-old is to be deleted", "add-on db is to be removed",
			"PersistentVolumeClaim store/store-data stays", "Secret store/store-password stays")
		r.want(slices.Equal(before, r.world.Objects()), "a dry run changed the cluster")
		r.must("cp1", "load store2")
		r.mustAll("repair", r.machines()...) // The others still have the old version.
		r.wantStore(append(storeData, "Deployment/store-web", "ConfigMap/store-moved")...)
		r.wantText(fmt.Sprint(r.must("cp1", "apps").result), "unloaded", "PersistentVolumeClaim store/store-data")
		r.wantHealthy()
		r.must("cp2", "load store2 --purge")
		r.wantStore("Deployment/store-web", "ConfigMap/store-moved")
	})
}

func TestAnUnloadedApplicationStaysAway(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		before := r.world.Objects()
		r.loadStore()
		r.mustFail("w1", "unload store", "on a control plane first")
		r.mustFail("cp1", "unload web", "is an add-on of bundle store")
		r.mustFail("cp1", "unload stor", "no application stor; it has store")
		r.mustFail("cp1", "unload base", "holds this node's Kubernetes")
		r.must("cp1", "unload store")
		r.mustAll("repair", r.machines()...)
		r.wantStore(storeData...)
		for range 2 {
			r.mustAll("unload store", r.machines()...)
		}
		r.must("cp2", "unload store --purge")
		r.want(slices.Equal(before, r.world.Objects()), "the cluster has %v, want %v", r.world.Objects(), before)
		r.wantHealthy()
		r.loadStore()
		r.wantStore(slices.Concat(stores["store1"]["db"], stores["store1"]["web"])...)
	})
}

func TestAKilledUpdateOrUnloadEndsTheSame(t *testing.T) {
	for line, want := range map[string][]string{
		"load store2":  append(slices.Clone(storeData), "Deployment/store-web", "ConfigMap/store-moved"),
		"unload store": storeData,
	} {
		t.Run(line, func(t *testing.T) {
			scenario(t, single, func(r *rig) {
				for change, killed := 1, true; killed; change++ {
					r.must("cp1", "load store1")
					killed = r.start(order{machine: r.machine("cp1"), line: line, crash: fake.Crash{AtChange: change}})[0].killed
					r.must("cp1", "repair")
					r.must("cp1", line)
					r.wantStore(want...)
					r.must("cp1", "status")
				}
			})
		})
	}
}

func TestAnotherControlPlaneGoesOnWhenOneIsLost(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		r.must("w1", "load store1")
		for change := 1; !slices.Contains(r.world.Objects(), "ConfigMap/kubeferry-lock-db"); change++ {
			r.start(order{machine: r.machine("cp1"), line: "load store1", crash: fake.Crash{AtChange: change}})
		}
		start := time.Now() // The clock is simulated.
		r.must("cp2", "load store1")
		r.want(time.Since(start) >= time.Minute, "cp2 took cp1's turn after %s", time.Since(start))
	})
}

func TestAnOlderKitDoesNotUndoASitePatch(t *testing.T) {
	const patch = "addons: {web: {patches: [{target: {kind: Deployment}, " +
		"json: [{op: replace, path: /spec/template/spec/containers/0/image, value: %q}]}]}}\n"
	const pause = "registry.k8s.io/pause:3.10.2"
	scenario(t, stacked, func(r *rig) {
		r.loadStore()
		r.editSite(func(f *clusterFile) { f.more = fmt.Sprintf(patch, pause) })
		r.must("cp1", "repair --kit KITS")
		r.must("cp2", "repair")
		r.wantText(r.world.Image("Deployment/store-web"), pause)
		r.mustFail("cp2", "load store2", "kit is older")

		r.editSite(func(f *clusterFile) { f.more = fmt.Sprintf(patch, "registry.example.com/absent:1") })
		r.must("cp1", "repair --kit KITS")
		r.mustFail("cp1", "load store1", "the bundle lacks image registry.example.com/absent:1")
		r.wantText(r.world.Image("Deployment/store-web"), pause)
	})
}
