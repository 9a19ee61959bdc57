package bundler_test

import (
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

func TestExtrasArePinnedAndBundled(t *testing.T) {
	const helper = "registry.example.com/shell:1"
	p := newProject(t, "kubernetes: v1.36.4\nextras: [local-volumes, metrics-server]\n"+
		"components: {local-path-helper: {image: '"+helper+"'}}")
	check(t, p.up.Release("v1.36.4", catalog.Extras()...))
	pinned := p.up.Image(helper, "")
	p.withInstallers("amd64")
	c := p.build().Contents
	wantEqual(t, []string{"metrics-server", "local-volumes"}, c.Extras)
	l := p.lock()
	wantEqual(t, pinned, l.Image(helper))
	wantEqual(t, "v0.8.1", l.Versions["metrics-server"])
	wantEqual(t, "", l.Versions["kube-network-policies"])

	c.Extras = catalog.Extras()
	wantError(t, c.Complete("linux/amd64", cluster.Worker), "lacks kube-network-policies")
	c.Extras = []string{"ingress"}
	wantError(t, c.Complete("linux/amd64", cluster.Worker), `the extra "ingress" needs a newer kubeferry`)
}

func TestExtrasRefuseASecondMetricsAPI(t *testing.T) {
	p := newProject(t, "kubernetes: v1.36.4\nextras: [metrics-server]\naddons: [{name: own, manifests: [own.yaml]}]")
	check(t, p.up.Release("v1.36.4", catalog.MetricsServer))
	p.write("own.yaml", "apiVersion: apiregistration.k8s.io/v1\nkind: APIService\n"+
		"metadata: {name: v1beta1.metrics.k8s.io}")
	wantError(t, p.tryLock(), "add-on own: it serves the metrics API")
}

// The sample is never regenerated. It has only the image of its extra, to stay small.
func TestTheSampleWithExtrasMeansTheSame(t *testing.T) {
	stored, err := archive.Open(t.Context(), "../../testdata/formats/bundle-v3/extras.tar", archive.Network{})
	check(t, err)
	check(t, stored.Verify(t.Context(), nil))
	wantEqual(t, []string{"metrics-server"}, stored.Contents.Extras)
	wantEqual(t, "metrics-server", stored.Contents.Images[0].Component)
	_, documents := stored.Description()
	wantEqual(t, digest.FromBytes(documents[0]), stored.Contents.Digest())
}
