//go:build bench

package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/test/lab"
	"github.com/kubeferry/kubeferry/test/rig"
)

func BenchmarkLargeBundle(b *testing.B) {
	s := newSite(b)
	spec := s.up.Spec(lab.Release{}) + "images:\n"
	for i := range 10 {
		image := fmt.Sprintf("registry.example.com/lab/large:v%d", i)
		check(b, s.up.Pad(b.Context(), image, lab.WorkloadImage, 500e6))
		spec += "  - " + image + "\n"
	}
	check(b, s.Bundle(b.Context(), s.up, "k8s", spec, ""))
	s.desk("rm -r .cache")
	// The high-water mark is the process's own, without the programs that it runs.
	const watched = rig.Up + ` >/tmp/log 2>&1 & while peak=$(grep VmHWM /proc/$!/status); do echo "$peak" >/tmp/peak; sleep 0.1; done; wait $! || { cat /tmp/log; exit 1; }`
	took := s.timed([]string{"cp1"}, func() {
		check(b, s.Site(b.Context(), strings.Replace(rig.ClusterFile("cp1"), "control-plane", "control-plane, worker", 1)))
		s.on(s.lab.Hosts(), watched)
	}, func(float64) {
		peak := s.number("tr -dc 0-9 </tmp/peak") / 1024
		if b.ReportMetric(peak, "MiB"); peak > 128 {
			b.Error("nodeinstall may use 128 MiB")
		}
	})
	b.ReportMetric(took.seconds, "s")
}
