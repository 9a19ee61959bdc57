//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kubeferry/kubeferry/test/lab"
	"github.com/kubeferry/kubeferry/test/rig"
)

var chart = map[string]string{
	"chart/Chart.yaml":  "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
	"chart/values.yaml": "image: " + lab.WorkloadImage + "\n",
	"chart/crds/crd.yaml": `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: carts.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Cart, plural: carts}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`,
	"chart/templates/shop.yaml": `apiVersion: example.com/v1
kind: Cart
metadata: {name: first}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers:
        - {name: shop, image: "{{ .Values.image }}", imagePullPolicy: Always, args: [serve], readinessProbe: {tcpSocket: {port: 9090}, periodSeconds: 1}}
`,
}

// The pod is ready only if the patch has moved it to port 9090.
const shop = `addons:
  - name: shop
    chart: {ref: ./chart, namespace: shop}
    patches:
      - target: {kind: Deployment, name: shop}
        json: [{op: add, path: /spec/template/spec/containers/0/args/-, value: ":9090"}]
`

// refusedAddon has a port that only the API server finds wrong.
const refusedAddon = "addons: [{name: refused, manifests: [service.yaml]}]\n"

// publishUnpackable pushes an image whose layer stops being a tar further in than `bundle` looks.
func (w *world) publishUnpackable(ref string) {
	var content bytes.Buffer
	w.must(tar.NewWriter(&content).WriteHeader(&tar.Header{Name: "first", Size: 8192}))
	content.WriteString(strings.Repeat("not a tar", 2000))
	layer := static.NewLayer(content.Bytes(), types.DockerUncompressedLayer)
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH})
	w.must(err)
	image, err := mutate.AppendLayers(base, layer)
	w.must(err)
	target, err := name.ParseReference(w.up.Registry() + "/" + ref)
	w.must(err)
	w.must(remote.Write(target, image))
}

func TestApplications(t *testing.T) {
	long(t)
	const extra = "registry.example.com/lab/extra:v2"
	w := newWorld(t)
	for name, text := range chart {
		w.must(w.Write(name, text))
	}
	w.must(w.up.Retag(w.Context(), extra, lab.WorkloadImage))
	w.must(w.up.PublishHyperkube(w.Context()))
	w.must(w.Write("service.yaml", "apiVersion: v1\nkind: Service\nmetadata: {name: refused}\nspec: {ports: [{port: 0}]}"))
	w.must(w.Write("motd", "hello\n"))
	w.desk("bundle keygen -o release; bundle keygen -o stranger")
	build := func(name, spec, flags string) { w.must(w.Bundle(w.Context(), w.up, name, spec, flags)) }
	const app = "apiVersion: kubeferry/v1\nkind: Bundle\n"
	build("k8s", w.up.Spec(v134)+shop, "--key release.key --split 64MiB")
	firstPart := w.desk("ls k8s.tar.* | grep -E '[0-9]{3}$' | head -n 1 | tr -d '\n'")
	build("delta", w.up.Spec(v134)+shop+"files: [{name: motd, path: ./motd, install: /etc/motd}]\n", "--key release.key --since "+firstPart)
	build("unsigned", w.up.Spec(v134), "")
	build("apps", app+"name: apps\nimages: ["+extra+"]\n", "--key release.key")
	build("foreign", app+"name: apps\nimages: ["+extra+"]\n", "--key stranger.key")
	build("hyperkube", app+"name: old\nfiles: [{name: hyperkube, url: "+lab.HyperkubeURL+", install: /usr/local/bin/hyperkube, provides: [kubelet, kubectl]}]\n", "")
	build("refused", app+"name: refused\n"+refusedAddon, "--key release.key")
	w.publishUnpackable("registry.example.com/lab/unpackable:v1")
	build("unpackable", app+"name: unpackable\nimages: [registry.example.com/lab/unpackable:v1]\n", "--key release.key")
	w.desk("tar -xf unsigned.tar nodeinstall")
	w.site(rig.ClusterFile("cp1", "w1") + "trust: {keys: [release.pub]}\n")
	w.boot([]string{"cp1", "w1", "bare"})

	up := func(source string) string { return "./nodeinstall up " + source + " --kit site/kits" }
	w.refuses("w1", "touch probe", "Read-only file system")
	w.refuses("w1", up("unsigned.tar"), "trust.keys refuses", "is not signed")
	w.refuses("w1", up("delta.tar"), "is a delta, and this node does not hold its base")
	w.sh("w1", "test ! -e /var/lib/kubeferry")

	w.all(up(firstPart), "cp1", "w1")
	w.says("cp1", "kubectl -n shop get carts; kubectl -n shop get pods; kubectl -n shop exec deploy/shop -- /workload get http://127.0.0.1:9090", "first", "1/1")
	w.all(up("delta.tar"), "cp1", "w1")
	w.says("w1", "cat /etc/motd; nodeinstall status", "hello")

	w.refuses("w1", "nodeinstall load foreign.tar", "signed by another key")
	w.all(w.doc("sudo nodeinstall load apps.tar"), "cp1", "w1")
	w.sh("cp1", "kubectl run extra --image="+extra+" -- serve; kubectl wait --for=condition=Ready pod/extra --timeout=3m; nodeinstall status")

	w.Log("an application that fails does so every time, and burdens nothing else")
	for range 2 {
		w.refuses("cp1", "nodeinstall load refused.tar", "apply Service refused")
		w.refuses("w1", "nodeinstall load unpackable.tar", "import images")
	}
	w.all("nodeinstall repair; nodeinstall status", "cp1", "w1")

	w.sh("bare", "mkdir /var/lib/kubeferry; mount -t tmpfs none /var/lib/kubeferry")
	w.says("bare", "./nodeinstall load hyperkube.tar; kubelet --version", "Kubernetes v1.15.4")
	w.sh("bare", reset+"; test ! -e /usr/local/bin/hyperkube")
}
