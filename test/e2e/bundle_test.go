//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/kubeferry/kubeferry/test/lab"
)

const bundlerPlatform = "platforms: [linux/" + runtime.GOARCH + "]\n"

func TestBundleIsReproducible(t *testing.T) {
	one, other := bundlerUpstream(t), bundlerUpstream(t)
	spec := one.Spec(lab.Release{}) + bundlerPlatform
	first, second := bundlerProject(t, one, spec), bundlerProject(t, other, spec)
	first.env = append(first.env, "TZ=America/Los_Angeles", "GOMAXPROCS=1")
	second.env = append(second.env, "TZ=Asia/Kathmandu", "GOMAXPROCS=8")
	first.run("bundle lock")
	second.run("bundle lock")
	second.equal("the second lock", second.sum("images.lock"), first.sum("images.lock"))

	bundlerCheck(t, other.Retag(t.Context(), "registry.k8s.io/pause:3.10.1", lab.WorkloadImage))
	second.refused("bundle lock --check", "changed image registry.k8s.io/pause")
	first.run("bundle build -o k8s.tar")
	second.run("bundle build -o other.tar --cache empty")
	second.equal("the second archive", second.sum("other.tar"), first.sum("k8s.tar"))
	first.run("bundle build -o offline.tar --offline")
	first.equal("the offline archive", first.sum("offline.tar"), first.sum("k8s.tar"))
}

func TestBundleDamageIsNamed(t *testing.T) {
	up := bundlerUpstream(t)
	d := bundlerProject(t, up, up.Spec(lab.Release{})+bundlerPlatform)
	d.run("bundle lock")
	d.run("bundle build -o k8s.tar")
	d.run("bundle verify k8s.tar")
	d.run("sha256sum -c k8s.tar.sha256")

	// The catalog's last image ends the archive.
	const last = "image ghcr.io/flannel-io/flannel-cni-plugin"
	f, err := os.OpenFile(d.path("k8s.tar"), os.O_RDWR, 0)
	bundlerCheck(t, err)
	defer f.Close()
	info, err := f.Stat()
	bundlerCheck(t, err)
	at, b := info.Size()-100_000, []byte{0}
	_, err = f.ReadAt(b, at)
	bundlerCheck(t, err)
	_, err = f.WriteAt([]byte{b[0] ^ 1}, at)
	bundlerCheck(t, err)
	d.refused("bundle verify k8s.tar", last, "k8s.tar is damaged")
	bundlerCheck(t, f.Truncate(at))
	d.refused("bundle verify k8s.tar", last, "k8s.tar is cut off")
}

func TestBundleOnAFullDiskKeepsTheOldArchive(t *testing.T) {
	d := bundlerProject(t, bundlerUpstream(t), bundlerApplication)
	d.run("bundle lock")
	d.run("bundle build -o app.tar")
	program, err := filepath.Abs("../../bin/bundle")
	bundlerCheck(t, err)
	// The mount is private to the script, and goes with it.
	d.write("full.sh", `mkdir disk && mount -t tmpfs -o size=1m none disk && echo old > disk/app.tar || exit
		"$1" build -o disk/app.tar --offline 2>&1 | tail -1; ls -A disk; cat disk/app.tar`)
	d.equal("the outcome", d.run("unshare --mount sh full.sh "+program), "bundle: write disk/app.tar: no space left on device\napp.tar\nold")
}
