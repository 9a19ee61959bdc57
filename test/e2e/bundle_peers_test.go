//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/test/lab"
)

// The first is an OCI index, the second a Docker manifest list.
var bundlerImages = []string{lab.WorkloadImage, "registry.k8s.io/pause:3.10.1"}

var bundlerApplication = "apiVersion: kubeferry/v1\nkind: Bundle\nname: app\n" + bundlerPlatform + "images: [" + strings.Join(bundlerImages, ", ") + "]\n"

func (d *bundlerDir) upstreamDigests(image string) (index, platform string) {
	name := d.up.Registry() + "/" + image
	return d.run("crane digest " + name), d.run("crane digest --platform linux/" + runtime.GOARCH + " " + name)
}

func TestBundleImagesCopyOutWithSkopeo(t *testing.T) {
	up := bundlerUpstream(t)
	d := bundlerProject(t, up, up.Spec(lab.Release{})+bundlerPlatform+"images: ["+lab.WorkloadImage+"]\n")
	d.run("bundle lock")
	d.run("bundle build -o k8s.tar")
	for _, image := range bundlerImages {
		index, platform := d.upstreamDigests(image)
		source, copied := "oci-archive:k8s.tar:"+image, up.Registry()+"/copied/"+image
		d.equal("the index in the archive", digest.FromString(d.run("skopeo inspect --raw "+source)).String(), index)
		d.run("skopeo --insecure-policy copy --preserve-digests --dest-tls-verify=false " + source + " docker://" + copied)
		d.equal("the copy", d.run("crane digest "+copied), platform)
	}
	d.run("bundle split k8s.tar --size 100MB")
	d.write("unpack.sh", "cat k8s.tar.[0-9][0-9][0-9] | tar -xOf - nodeinstall > from-parts")
	d.run("sh unpack.sh")
	d.run("tar -xf k8s.tar nodeinstall")
	d.run("cmp nodeinstall from-parts")
	want, err := filepath.Abs("../../bin/nodeinstall-linux-" + runtime.GOARCH)
	bundlerCheck(t, err)
	d.run("cmp nodeinstall " + want)
}

func TestBundleImagesFillARegistry(t *testing.T) {
	up := bundlerUpstream(t)
	for site, field := range map[string]string{"/part": "", "/whole": "wholeImages: true"} {
		d := bundlerProject(t, up, bundlerApplication+field)
		d.run("bundle lock")
		d.run("bundle build -o app.tar")
		d.run("bundle push app.tar --images " + up.Registry() + site)
		for _, image := range bundlerImages {
			_, path, _ := strings.Cut(image, "/")
			pushed := up.Registry() + site + "/" + path
			index, want := d.upstreamDigests(image)
			if field != "" {
				want = index
				copied := up.Registry() + "/copied/" + path
				d.run("skopeo --insecure-policy copy --all --preserve-digests --dest-tls-verify=false oci-archive:app.tar:" + image + " docker://" + copied)
				d.equal(copied, d.run("crane digest "+copied), index)
			}
			d.equal(pushed, d.run("crane digest "+pushed), want)
			d.run("crane validate --platform linux/" + runtime.GOARCH + " --remote " + pushed)
		}
	}
}

func TestBundleSurvivesARegistryAndCrane(t *testing.T) {
	up := bundlerUpstream(t)
	d := bundlerProject(t, up, up.Spec(lab.Release{})+bundlerPlatform)
	d.run("bundle keygen -o release")
	d.run("bundle lock")
	d.run("bundle build -o k8s.tar --key release.key")
	d.run("bundle push k8s.tar " + up.Registry() + "/bundles/k8s:1")
	d.run("crane copy " + up.Registry() + "/bundles/k8s:1 " + up.Registry() + "/site/k8s:1")
	bundlerCheck(t, os.Mkdir(d.path("pulled"), 0o755))
	d.run("bundle pull " + up.Registry() + "/site/k8s:1 -o pulled/k8s.tar")
	for _, name := range []string{"k8s.tar", "k8s.tar.sha256", "k8s.tar.sha256.sig"} {
		d.equal("the pulled "+name, d.sum("pulled/"+name), d.sum(name))
	}
}

func TestBundleSignaturesSuitCosignAndOpenSSL(t *testing.T) {
	d := bundlerProject(t, bundlerUpstream(t), bundlerApplication)
	d.run("bundle keygen -o ours")
	d.run("cosign generate-key-pair")
	d.run("openssl ecparam -name prime256v1 -genkey -out openssl.key")
	d.run("openssl ec -in openssl.key -pubout -out openssl.pub")
	public, err := os.ReadFile(d.path("ours.pub"))
	bundlerCheck(t, err)
	d.equal("cosign's reading of our key", d.run("cosign public-key --key ours.key"), string(public))
	d.run("bundle lock")
	for _, key := range []string{"ours", "cosign", "openssl"} {
		d.run("bundle build -o app.tar --split 1MiB --key " + key + ".key")
		d.run("bundle verify app.tar.001 --key " + key + ".pub")
		d.run("sha256sum -c app.tar.sha256")
		cosign := "cosign verify-blob --insecure-ignore-tlog --signature app.tar.sha256.sig --key " + key + ".pub "
		openssl := "openssl dgst -sha256 -signature app.tar.sha256.sig -verify " + key + ".pub "
		d.run(cosign + "app.tar.sha256")
		d.run(openssl + "app.tar.sha256")
		d.refused(cosign+"bundle.yaml", "invalid signature")
		d.refused(openssl+"bundle.yaml", "Verification failure")
	}
}
