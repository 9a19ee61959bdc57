package config

import (
	"encoding/json"
	"strings"
	"testing"

	kubejson "k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// The API server refuses to apply an object with a field that it does not know.
func TestTheExtrasHaveOnlyKnownFieldsAndAllTheirImages(t *testing.T) {
	c := sampleNode().Cluster
	c.Profile = cluster.CIS
	c.Containerd.SELinux = true
	c.API.Endpoint = "api.example.com:6443"
	c.DNS.Upstreams = nil
	strict := kubejson.NewSerializerWithOptions(
		kubejson.DefaultMetaFactory, scheme.Scheme, scheme.Scheme, kubejson.SerializerOptions{Strict: true})
	for _, extra := range catalog.Extras() {
		contents := release()
		images := must(catalog.ExtraImages(extra))
		for _, image := range images {
			contents.Images = append(contents.Images, archive.Image{Component: image.Name, Repository: image.Name, Tag: "t"})
		}
		var all strings.Builder
		for _, o := range must(Objects(c, contents, pki.Authority{}, []string{extra})) {
			text := must(json.Marshal(o.Object))
			all.Write(text)
			if _, _, err := strict.Decode(text, nil, nil); err != nil && o.GetKind() != "APIService" {
				t.Errorf("%s: %v", o, err)
			}
		}
		for _, image := range images {
			if !strings.Contains(all.String(), image.Name+":t") {
				t.Errorf("%s does not use the image %s", extra, image.Name)
			}
		}
	}
}
