//go:build bench

package bench

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/test/lab"
)

func BenchmarkBundleBuild(b *testing.B) {
	crane, err := lab.Tool(b.Context(), "crane")
	check(b, err)
	local := startUpstream(b).Registry()
	names := pushImages(b, local, 200e6)
	against := func(registry string, n int, target float64) func(*testing.B) {
		return func(b *testing.B) {
			p := imageProject(b, registry, names)
			script := []string{"sh", "-c", `"$0" pull --format oci "$@" layout && tar -cf out.tar -C layout . && sync out.tar`, crane}
			for _, name := range names {
				script = append(script, registry+"/"+name)
			}
			pairs(b, n, target, p.coldBuild, func() sample {
				p.remove("cache", "out.tar", "layout")
				return measure(b, p.dir, script...)
			})
		}
	}
	b.Run("loopback", against(local, 15, 0.5))
	b.Run("distant", against(distant(b, local, 50*time.Millisecond, 20e6), 5, 0.4))
}

func BenchmarkBundleVerify(b *testing.B) {
	registry := startUpstream(b).Registry()
	p := imageProject(b, registry, pushImages(b, registry, 200e6))
	p.coldBuild()
	pairs(b, 21, 1, func() sample { return p.bundle("verify", "out.tar") },
		func() sample { return measure(b, p.dir, "openssl", "dgst", "-sha256", "out.tar") })
}

// costs reports a project's cold build, warm build and verify.
func costs(b *testing.B, p project, n int) (cold, verify sample) {
	cold = repeat(n, p.coldBuild)
	warm := repeat(n, func() sample {
		p.remove("out.tar")
		return p.bundle("build", "--cache", "cache", "-o", "out.tar")
	})
	verify = repeat(n, func() sample { return p.bundle("verify", "out.tar") })
	info, err := os.Stat(filepath.Join(p.dir, "out.tar"))
	check(b, err)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(info.Size())/1e6, "MB")
	for name, s := range map[string]sample{"cold": cold, "warm": warm, "verify": verify} {
		b.ReportMetric(s.seconds, name+"-s")
		b.ReportMetric(s.peakMiB, name+"-MiB")
	}
	return cold, verify
}

func BenchmarkBundleScale(b *testing.B) {
	registry := startUpstream(b).Registry()
	of := func(size int64) func(*testing.B) {
		return func(b *testing.B) {
			cold, verify := costs(b, imageProject(b, registry, pushImages(b, registry, size)), 3)
			b.ReportMetric(cold.seconds/float64(size)*1e9, "cold-s/GB")
			if peak := max(cold.peakMiB, verify.peakMiB); peak > 128 {
				b.Errorf("the peak is %.0f MiB, and the target 128", peak)
			}
		}
	}
	b.Run("0.5GB", of(5e8))
	b.Run("5GB", of(5e9))
}

func BenchmarkBundleKubernetes(b *testing.B) {
	up := startUpstream(b)
	costs(b, newProject(b, up.Spec(lab.Release{})+"platforms: [linux/"+runtime.GOARCH+"]", up.Mirrors()...), 5)
}
