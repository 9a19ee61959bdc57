package node

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

const (
	metricsAPI   = "APIService/v1beta1.metrics.k8s.io"
	volumesClass = "StorageClass/local-volumes"
	isDefault    = "storageclass.kubernetes.io/is-default-class"

	sitePolicy = `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny-all, namespace: shop}}`
	siteClass  = `{apiVersion: storage.k8s.io/v1, kind: StorageClass,
  metadata: {name: nfs, annotations: {` + isDefault + `: "true"}}}`
	siteMetrics = `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1beta1.metrics.k8s.io}}`
)

// extrasBundle returns the name of the base bundle with all extras.
var extrasBundle = sync.OnceValue(func() string {
	b := blobs{}
	c := b.release("base-extras", releases[baseBundle])
	c.Extras = catalog.Extras()
	roles := []cluster.Role{cluster.ControlPlane, cluster.Worker}
	for _, part := range must(catalog.ExtraImages(c.Extras...)) {
		image := b.image(part.Expand(part.Image), roles, fake.Program{Name: part.Name, Version: part.Version})
		image.Component = part.Name
		c.Images = append(c.Images, image)
	}
	b.write(c)
	return c.Name
})

func (r *rig) addExtras() {
	r.t.Helper()
	r.mustAll("upgrade "+extrasBundle(), r.machines()...)
	r.wantHealthy()
}

func (r *rig) create(text string) {
	r.t.Helper()
	err := r.world.Create(text)
	r.want(err == nil, "create: %v", err)
}

func (r *rig) testsOn(name string) string {
	r.t.Helper()
	return fmt.Sprint(r.must(name, "check").result)
}

func (r *rig) hasObject(key string) bool { return slices.Contains(r.world.Objects(), key) }

func TestExtrasComeAndGoWithUpgrades(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		before := r.world.Objects()
		r.mustFail("cp1", "up "+extrasBundle(), "the bundle has [network-policies", "run `nodeinstall upgrade`")
		r.addExtras()
		r.wantText(r.testsOn("cp2"), "metrics-server", "local-volumes", "network policies")
		r.want(r.world.Annotation(volumesClass, isDefault) == "true", "the class is not the default")

		r.mustAll("upgrade patch", r.machines()...)
		left := slices.DeleteFunc(r.world.Objects(), func(key string) bool { return slices.Contains(before, key) })
		r.want(slices.Equal(left, []string{"Namespace/kubeferry-volumes"}), "the extras have left %v", left)
		r.wantHealthy()
	})
}

func TestExtrasOfAKilledRemovalAreFoundAgain(t *testing.T) {
	scenario(t, single, func(r *rig) {
		r.addExtras()
		killUntil := func(done func() bool) {
			for change := 1; !done() && change < 100; change++ {
				r.start(order{machine: r.machine("cp1"), line: "upgrade patch", crash: fake.Crash{AtChange: change}})
			}
		}
		killUntil(func() bool { return strings.Contains(r.world.Image("DaemonSet/kube-proxy"), "v1.36.5") })
		killUntil(func() bool { return !r.hasObject(metricsAPI) })
		r.want(r.hasObject(volumesClass), "the removal was not cut short")
		r.must("cp1", "upgrade patch")
		r.want(!r.hasObject("Deployment/metrics-server") && !r.hasObject(volumesClass), "it has %v", r.world.Objects())
		r.wantHealthy()
	})
}

func TestExtrasStandBackForTheSitesOwn(t *testing.T) {
	scenario(t, single, func(r *rig) {
		r.create(siteClass + "\n---\n" + siteMetrics)
		r.addExtras()
		r.want(r.world.Annotation(volumesClass, isDefault) == "false", "there are two default classes")
		r.want(!r.hasObject("Deployment/metrics-server"), "there are two metrics servers")
		r.wantText(fmt.Sprint(r.must("cp1", "status").result.(*Status).Notes), "the extra metrics-server is left out")
		r.must("cp1", "upgrade patch")
		r.want(r.hasObject(metricsAPI) && r.hasObject("StorageClass/nfs"), "the site's objects have gone")
	})
}

func TestExtrasYieldTheDefaultClassAndKeepTheirData(t *testing.T) {
	const file = config.Volumes + "/pvc-1_shop_db/rows"
	fresh := func(t *testing.T) *rig { return blank(t, clusterFile{nodes: single.nodes, more: "profile: cis\n"}) }
	scenarioOn(t, fresh, func(r *rig) {
		r.must("cp1", "up "+extrasBundle()+" --kit KITS")
		r.create(siteClass)
		r.wantHealthy()
		r.must("cp1", "repair")
		r.want(r.world.Annotation(volumesClass, isDefault) == "false", "there are two default classes")
		r.wantText(r.changesOnCP1("repair"), "[]")

		r.machine("cp1").Edit(func(disk *memfs.Tree) { disk.Put(file, "precious") })
		r.wantText(r.must("cp1", "reset").output, "stays in "+config.Volumes)
		r.wantText(r.machine("cp1").Text(file), "precious")
	})
}

func TestExtrasRestartWhenACAIsAddedOrDropped(t *testing.T) {
	scenario(t, single, func(r *rig) {
		r.addExtras()
		for _, restarts := range []bool{true, false, true} {
			r.site = r.site.rotate()
			changes := r.changesOnCP1("certs rotate-ca --kit KITS")
			for _, extra := range []string{"kube-network-policies", "metrics-server", "local-volumes"} {
				r.want(strings.Contains(changes, extra+" differs") == restarts, "%s should restart: %t", extra, restarts)
			}
		}
		r.wantHealthy()
	})
}

func TestExtrasAreMissedByCheckOnlyForTheSitesPolicies(t *testing.T) {
	scenario(t, single, func(r *rig) {
		r.adopt("profile: cis\n")
		r.want(!strings.Contains(r.testsOn("cp1"), "policies"), "the profile's own policies count")
		r.create(sitePolicy)
		r.mustFail("cp1", "check", "not enforced", "has 1, such as shop/deny-all", "add network-policies to extras")
		r.addExtras()
		r.wantText(r.testsOn("cp1"), "network policies")

		r.machine("cp1").Edit(func(disk *memfs.Tree) { disk.Delete(fake.PacketQueues) })
		r.mustFail("cp1", "check", "not enforced", "run `nodeinstall status`")
		r.mustFail("cp1", "status", "delete pod -l k8s-app=kube-network-policies")
		r.want(!strings.Contains(fmt.Sprint(r.world.Objects()), "kubeferry-check-"), "`check` has left its policy")
	})
}

func TestExtrasNeedQueueingUnlessWaived(t *testing.T) {
	scenario(t, single, func(r *rig) {
		r.machine("cp1").Edit(func(disk *memfs.Tree) { disk.Put("/etc/modprobe.d/site.conf", "blacklist nft-queue\n") })
		refusal := r.mustFail("cp1", "upgrade "+extrasBundle(), "--waive nfqueue", "nothing was changed")
		r.wantText(refusal.output, "/etc/modprobe.d/site.conf")
		r.must("cp1", "upgrade "+extrasBundle()+" --waive nfqueue")
		r.machine("cp1").Edit(func(disk *memfs.Tree) { disk.Delete(fake.PacketQueues) })
		r.wantHealthy()
		r.must("cp1", "check")
	})
}
