//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/test/lab"
	"github.com/kubeferry/kubeferry/test/rig"
)

// shopSpec takes the chart's values. Its pod is ready only if the patch has moved it to port 9090.
const shopSpec = `apiVersion: kubeferry/v1
kind: Bundle
name: shop
addons:
  - name: shop
    helm: {ref: ./shop, namespace: shop, values: {%s}}
    manifests: [cart.yaml]
    patches:
      - target: {kind: StatefulSet}
        json: [{op: add, path: /spec/template/spec/containers/0/args/-, value: ":9090"}]
`

// moved goes from one add-on to another.
const moved = "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: moved}\n"

// webChart is plain enough for both `chart` and `helm`.
var webChart = map[string]string{
	"web/Chart.yaml":           "apiVersion: v2\nname: web\nversion: 1.0.0\n",
	"web/templates/moved.yaml": "{{ if not .Values.empty }}" + moved + "{{ end }}",
	"moved.yaml":               moved,
	"web/templates/web.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}, labels: {{ toJson .Values.labels }}}
spec:
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec: {containers: [{name: web, image: "` + lab.WorkloadImage + `", args: [serve]}]}
`,
	"cart.yaml": "apiVersion: example.com/v1\nkind: Cart\nmetadata: {name: first}\n",
}

const (
	trusting = "trust: {keys: [release.pub]}\n"
	// northHost is searched for on a worker, so it must not be in the manual, which the installer holds.
	northHost = "shop.north.lab.test"
	southHost = "shop.south.lab.test"
	password  = "kubectl -n shop get secrets shop key -o jsonpath={.items[*].data.password}"
	// loadBriefly gives a bad version little time.
	loadBriefly = "nodeinstall load --timeout 30s "
)

var helm = "/usr/local/lib/kubeferry/helm-" + catalog.Helm().Version

// TestHelmAddons has two clusters: north of cp1, api2 and w1, and south of cp4 alone.
func TestHelmAddons(t *testing.T) {
	w := newWorld(t)
	w.must(w.up.PublishHelm(w.Context()))
	w.must(os.CopyFS(filepath.Join(w.Dir, "shop"), os.DirFS("testdata/shop")))
	for name, text := range webChart {
		w.must(w.Write(name, text))
	}
	w.desk("bundle keygen -o release")
	build := func(name, spec string) { w.must(w.Bundle(w.Context(), w.up, name, spec, "--key release.key")) }
	build("k8s", w.spec(v134)+"addons: [{name: base, helm: ./web}]\n")
	build("apps", fmt.Sprintf(shopSpec, ""))
	build("update", fmt.Sprintf(shopSpec, "legacy: false"))
	build("crashing", fmt.Sprintf(shopSpec, "legacy: true, command: crash"))
	build("unmigrated", fmt.Sprintf(shopSpec, "legacy: true, migrate: 'http://shop:1'"))
	w.publishOwnImage()
	const web = "apiVersion: kubeferry/v1\nkind: Bundle\nname: web\nimages: [" + ownImage + "]\n" +
		"addons: [{name: web, namespace: web, %s}]\n"
	build("web-chart", fmt.Sprintf(web, "chart: {ref: ./web, values: {labels: {plain: 'yes'}}}"))
	build("web-helm", fmt.Sprintf(web, "helm: {ref: ./web, values: {labels: {released: 'yes'}}}"))
	build("web-moved", strings.Replace(fmt.Sprintf(web, "helm: {ref: ./web, values: {empty: true}}"),
		"addons: [", "addons: [{name: plain, namespace: web, manifests: [moved.yaml]}, ", 1))
	w.desk("tar -xf k8s.tar nodeinstall")
	w.must(w.Write("north.yaml", "host: "+northHost+"\r\nvolume: true\r\n"))
	w.site(rig.ClusterFile("cp1", "api2", "w1") + trusting + "addons: {shop: {valuesFiles: [north.yaml]}}\n")
	south := strings.Replace(rig.ClusterFile("-", "-", "-", "cp4"), "control-plane", "control-plane, worker", 1)
	w.must(w.Write("south.yaml", south+trusting))
	w.must(w.Write("shop-values.yaml", "host: "+southHost))
	w.desk("nodeinstall site create south.yaml -o south")
	w.boot([]string{"cp1", "api2", "w1", "cp4"})

	w.part("control planes make one release", oneRelease)
	w.part("one bundle serves two clusters", twoClusters)
	w.part("an image that the bundle lacks is named", lackingImage)
	w.part("an update resumes, migrates and prunes", killedUpdate)
	w.part("a bad update rolls back", badUpdates)
	w.part("unload leaves only data", unloading)
	w.part("chart and helm adopt each other's objects", adoption)
}

// ownImage is in no other bundle, so that unload can free it.
const ownImage = "registry.example.com/lab/web:v1"

func (w *world) publishOwnImage() {
	files, err := crane.Image(map[string][]byte{"index.html": nil})
	w.must(err)
	config, err := files.ConfigFile()
	w.must(err)
	config.OS, config.Architecture = "linux", runtime.GOARCH
	image, err := mutate.ConfigFile(files, config)
	w.must(err)
	w.must(crane.Push(image, w.up.Registry()+"/"+ownImage))
}

func (w *world) wantRevisions(host, release string, want int) {
	w.Helper()
	out := w.sh(host, "kubectl get secrets -A -o name -l owner=helm,name="+release)
	if got := strings.Count(out, "secret/"); got != want {
		w.Fatalf("release %s has %d revisions, want %d", release, got, want)
	}
}

func (w *world) lacks(out string, texts ...string) {
	w.Helper()
	for _, text := range texts {
		if strings.Contains(out, text) {
			w.Fatalf("want no %q in:\n%s", text, out)
		}
	}
}

func oneRelease(w *world) {
	south := w.start("cp4", "./nodeinstall up k8s.tar --kit south/kits")
	w.all(rig.Up, "cp1", "api2", "w1")
	south.wait()
	w.all(rig.Up+"; nodeinstall repair", "cp1", "api2")
	w.wantRevisions("cp1", "base", 1)
	w.says("api2", helm+" list -A", "base", "deployed", "web-1.0.0")
}

func twoClusters(w *world) {
	w.desk(w.doc("nodeinstall site check cluster.yaml --bundle k8s.tar --bundle apps.tar"))
	south := w.start("cp4", w.doc("sudo nodeinstall load apps.tar --values shop=shop-values.yaml"))
	w.sh("w1", "nodeinstall load apps.tar")
	w.all("nodeinstall load apps.tar", "cp1", "api2")
	south.wait()
	const settings = "kubectl -n shop get configmap settings -o jsonpath={.data}; kubectl -n shop get carts"
	w.says("cp1", settings, northHost, "v1.34.3 true", "first")
	w.says("cp4", "nodeinstall repair; nodeinstall load apps.tar;"+settings, southHost)
	if north, south := w.sh("cp1", password), w.sh("cp4", password); north == south || len(north) < 20 {
		w.Fatalf("the passwords are %q and %q", north, south)
	}
	w.wantRevisions("cp1", "shop", 1)
	w.wantRevisions("cp4", "shop", 1)
	w.says("api2", w.doc("sudo nodeinstall apps"), "base", "shop", "ready")
	w.sh("w1", "if grep -rqa "+northHost+" /var/lib/kubeferry /etc/kubernetes; then exit 1; fi")
	for host, value := range map[string]string{"cp1": northHost, "cp4": southHost} {
		w.sh(host, "kubectl -n shop run quoting --image-pull-policy=Never --image="+value)
		w.until(host, "kubectl -n shop get events | grep -q "+value)
		out := w.sh(host, "kubectl -n shop delete pod quoting; nodeinstall status; nodeinstall support -o /tmp/support.tgz\n"+
			"tar -xzOf /tmp/support.tgz | grep -e 'site value' -e "+value)
		w.contains(out, "[site value]")
		w.lacks(out, value)
	}
}

func lackingImage(w *world) {
	const image = "registry.example.com/lab/workload:v9"
	w.must(w.Write("lacking.yaml", rig.ClusterFile("cp1")+"addons: {shop: {values: {image: '"+image+"'}}}"))
	w.must(w.Write("lacking-values.yaml", "image: "+image))
	w.contains(w.desk("! nodeinstall site check lacking.yaml --bundle apps.tar"), "the bundle lacks image "+image)
	w.refuses("cp4", "nodeinstall load apps.tar --values shop=lacking-values.yaml", "the bundle lacks image "+image)
	w.wantRevisions("cp4", "shop", 1)
}

func killedUpdate(w *world) {
	before := w.sh("cp1", password)
	w.says("cp1", "nodeinstall load update.tar --dry-run", "ConfigMap shop/legacy is to be deleted")
	w.contains(w.desk("bundle diff apps.tar update.tar"), "ConfigMap shop/legacy of add-on shop: the update deletes it")
	w.sh("w1", "nodeinstall load update.tar")
	killed := w.start("cp1", "echo $$ > /run/load.pid; exec nodeinstall load update.tar")
	killed.prints(`configmap "gate-migrate" not found`)
	w.sh("cp1", "kill -9 $(cat /run/load.pid); kubectl -n shop get configmap legacy")
	<-killed.done
	w.says("cp1", helm+" -n shop history shop", "pending-upgrade")
	w.sh("cp1", "kubectl -n shop create configmap gate-migrate; nodeinstall load update.tar")
	w.says("cp1", "kubectl -n shop get job migrate", "Complete")
	w.refuses("cp1", "kubectl -n shop get configmap legacy", "not found")
	w.sh("api2", "nodeinstall repair; nodeinstall status") // It still has the old version.
	w.wantRevisions("cp1", "shop", 2)
	w.says("api2", "nodeinstall load update.tar; "+password, before)
	w.wantRevisions("cp1", "shop", 2)
}

func badUpdates(w *world) {
	before := w.sh("cp1", password)
	w.refuses("cp1", "nodeinstall load unmigrated.tar", "migrate", "rolled back to revision 2")
	w.refuses("cp1", loadBriefly+"crashing.tar", "usage: workload", "rolled back to revision 4")
	const fetch = "kubectl -n shop exec shop-0 -- /workload get http://shop:9090"
	w.until("cp1", fetch)
	killed := w.start("cp1", "echo $$ > /run/load.pid; exec nodeinstall load crashing.tar")
	killed.prints("is crash-looping")
	w.sh("cp1", "kill -9 $(cat /run/load.pid); nodeinstall repair")
	<-killed.done
	w.says("cp1", "kubectl -n shop get pod shop-0; "+password, "1/1", before)
	w.until("cp1", fetch)
	w.refuses("cp1", "kubectl -n shop get configmap legacy", "not found")
	w.all("nodeinstall repair; nodeinstall status; nodeinstall apps", "cp1", "api2")
	w.wantRevisions("cp1", "shop", 8)
}

func unloading(w *world) {
	const (
		unload = "sudo nodeinstall unload shop"
		left   = "kubectl get namespaces,crds,configmaps,secrets,pvc,jobs,statefulsets -A -o name"
	)
	before := w.sh("cp1", password)
	w.refuses("w1", unload, "on a control plane first")
	for _, host := range []string{"cp1", "cp4"} {
		unloading := w.start(host, w.doc(unload))
		unloading.prints(`configmap "gate-farewell" not found`)
		w.sh(host, "kubectl -n shop create configmap gate-farewell")
		unloading.wait()
	}
	w.all("nodeinstall repair; nodeinstall status", "cp1", "api2", "w1", "cp4")
	// The test's own ConfigMap has kept the namespace there, and the values stay with that.
	w.says("cp4", "nodeinstall load apps.tar; kubectl -n shop get configmap settings -o yaml", southHost)
	w.lacks(w.sh("cp1", left), "statefulset", "job.batch", "configmap/settings", "sh.helm.release.v1.shop")
	w.says("cp1", left+"; "+password, "persistentvolumeclaim/data", "carts.example.com", before)
	w.says("cp1", "nodeinstall load update.tar; "+password, before)
	w.sh("cp1", helm+" -n shop upgrade shop ./shop --reuse-values --no-hooks") // It knows nothing of what must stay.
	w.says("cp1", unload+"; "+left+"; "+password, "Helm would delete", "persistentvolumeclaim/data", before)
	w.all(unload+"; nodeinstall status", "api2", "w1")

	w.all(w.doc("sudo nodeinstall unload shop --purge --yes")+"; nodeinstall repair", "cp1", "cp4")
	for _, host := range []string{"cp1", "cp4"} {
		w.lacks(w.sh(host, left+"; nodeinstall apps | grep -v note:"), "shop", "carts")
	}
}

func adoption(w *world) {
	const pod = "kubectl -n web get pods -o jsonpath={.items[*].metadata.uid}"
	const labels = "; kubectl -n web get deployment web --show-labels"
	const sitesOwn = "kubectl -n web get serviceaccount moved"
	w.sh("cp4", "kubectl create namespace web; kubectl -n web create serviceaccount moved")
	w.refuses("cp4", "nodeinstall load web-helm.tar", "ServiceAccount web/moved", "delete them")
	for range 2 {
		w.sh("cp4", "nodeinstall load web-chart.tar; nodeinstall load web-helm.tar; nodeinstall unload web --purge --yes")
		w.lacks(w.sh("cp4", sitesOwn+" -o yaml"), "helm")
	}
	w.sh("cp4", "kubectl delete namespace web; nodeinstall load web-chart.tar")
	before := w.sh("cp4", pod)
	out := w.sh("cp4", "nodeinstall load web-helm.tar; nodeinstall status;"+pod+labels)
	w.contains(out, before, "released=yes")
	w.lacks(out, "plain=yes")
	w.wantRevisions("cp4", "web", 2)
	out = w.sh("cp4", "nodeinstall load web-chart.tar; nodeinstall status;"+pod+labels)
	w.contains(out, before, "plain=yes")
	w.lacks(out, "released=yes")
	w.wantRevisions("cp4", "web", 0)

	w.says("cp4", "nodeinstall load web-helm.tar; crictl images", "lab/web")
	const account = "kubectl -n web get serviceaccount moved -o jsonpath={.metadata.uid}"
	before = w.sh("cp4", account)
	w.says("cp4", "nodeinstall load web-moved.tar; nodeinstall status; "+account, before)
	w.sh("cp4", "nodeinstall unload web; nodeinstall repair; nodeinstall status")
	w.lacks(w.sh("cp4", "kubectl get namespaces,configmaps,secrets,deployments -A -o name; crictl images"), "web")
}
