//go:build bench

package bench

import (
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/test/rig"
)

// eachService runs a command for the process of the agent and of the balancer, and adds up what it prints.
func (s *site) eachService(command string) float64 {
	return s.number(`for pid in $(pgrep -f '^/usr/local/bin/nodeinstall serve (agent|balancer)'); do ` + command +
		`; done | awk '{sum += $1} END {if (NR == 2) print sum}'`)
}

// BenchmarkIdle measures what an installed cluster of five costs: an `up` that changes nothing, and
// a control plane's agent and balancer.
func BenchmarkIdle(b *testing.B) {
	s := newSite(b)
	limit := func(unit string, value, most float64) {
		b.ReportMetric(value, unit)
		b.Logf("%s: %.2f, target %.2f", unit, value, most)
		if value > most {
			b.Errorf("the target for %s is missed", unit)
		}
	}
	s.timed(rig.Five(), s.ours, func(install float64) {
		s.on(s.lab.Hosts()[:1], "nodeinstall check")
		again := repeat(3, func() sample {
			start := time.Now()
			s.on(s.lab.Hosts(), rig.Up+" | grep 'nothing to change'")
			return sample{seconds: time.Since(start).Seconds()}
		})
		limit("rerun-%", 100*again.seconds/install, 3)

		const window, ticks = time.Minute, `awk '{print $14 + $15}' /proc/$pid/stat` // A tick is 1% of a second.
		before := s.eachService(ticks)
		time.Sleep(window)
		limit("idle-CPU-%", (s.eachService(ticks)-before)/window.Seconds(), 0.5)
		limit("idle-MiB", s.eachService(`awk '/^VmRSS/ {print $2}' /proc/$pid/status`)/1024, 50)
	})
}
