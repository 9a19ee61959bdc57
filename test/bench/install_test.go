//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/test/lab"
	"github.com/kubeferry/kubeferry/test/rig"
)

// site is media with a bundle, and the hosts that were last started from it.
type site struct {
	*testing.B
	rig.Desk
	up  *lab.Upstream
	lab *lab.Lab
}

func newSite(b *testing.B) *site {
	s := &site{B: b, Desk: rig.Desk{Bin: "../../bin", Dir: b.TempDir()}, up: startUpstream(b)}
	check(b, s.Bundle(b.Context(), s.up, "k8s", s.up.Spec(lab.Release{}), ""))
	s.desk("tar -xf k8s.tar nodeinstall")
	b.ReportMetric(0, "ns/op")
	return s
}

func (s *site) desk(script string) string {
	out, err := s.Desk.Run(s.Context(), script)
	check(s.B, err)
	return out
}

func (s *site) on(hosts []*lab.Host, commands string) []string {
	s.Helper()
	outputs, err := rig.Everywhere(s.Context(), hosts, commands)
	check(s.B, err)
	return outputs
}

// timed starts bare hosts, and times an install until every node is Ready and reaches the cluster's DNS.
func (s *site) timed(hosts []string, install func(), then func(seconds float64)) sample {
	check(s.B, os.RemoveAll(filepath.Join(s.Dir, "site")))
	check(s.B, s.Site(s.Context(), rig.ClusterFile(hosts...)))
	var err error
	s.lab, err = lab.Up(s.Context(), lab.Options{Name: "bench", Hosts: hosts, Media: s.Dir})
	check(s.B, err)
	defer func() { check(s.B, s.lab.Down()) }()
	s.desk("sync")
	start, busy := time.Now(), s.busy()
	install()
	s.on(s.lab.Hosts(), "until timeout 0.5 bash -c '</dev/tcp/10.96.0.10/53'; do sleep 0.2; done")
	s.on(s.lab.Hosts()[:1], fmt.Sprintf(`until [ "$(kubectl get nodes | grep -c ' Ready ')" = %d ]; do sleep 0.2; done`, len(hosts)))
	seconds := time.Since(start).Seconds()
	fmt.Printf("%.0f s of CPU in %.1f s\n", s.busy()-busy, seconds)
	if then != nil {
		then(seconds)
	}
	return sample{seconds: seconds}
}

// busy returns the CPU seconds that the machine has spent since it booted.
func (s *site) busy() float64 {
	seconds, err := strconv.ParseFloat(s.desk(`awk '/^cpu / {printf "%.2f", ($2+$3+$4+$7+$8)/100}' /proc/stat`), 64)
	check(s.B, err)
	return seconds
}

func (s *site) ours() {
	for _, out := range s.on(s.lab.Hosts(), rig.Up) {
		if lines := strings.Split(strings.TrimSpace(out), "\n"); strings.HasPrefix(lines[len(lines)-1], "cp1:") {
			fmt.Println(lines[len(lines)-1])
		}
	}
}

func BenchmarkInstall(b *testing.B) {
	s := newSite(b)
	s.unpackForHand()
	var again, balancer []float64
	n, err := strconv.Atoi(cmp.Or(os.Getenv("PAIRS"), "3"))
	check(b, err)
	pairs(b, n, 0.6, func() sample {
		return s.timed(rig.Five(), s.ours, func(first float64) {
			s.on(s.lab.Hosts()[:1], "nodeinstall check")
			start := time.Now()
			s.on(s.lab.Hosts(), rig.Up+" | grep 'nothing to change'")
			again = append(again, 100*time.Since(start).Seconds()/first)
			balancer = append(balancer, s.number(`sed -n 's/VmRSS:\(.*\)kB/\1/p' /proc/$(pgrep -f '^/usr/local/bin/nodeinstall serve balancer')/status`)/1024)
			fmt.Printf("ours: %.1f s, rerun %.1f%%, balancer %.1f MiB\n", first, again[len(again)-1], balancer[len(balancer)-1])
		})
	}, func() sample {
		return s.timed(rig.Five(), s.byHand, func(seconds float64) { fmt.Printf("by hand: %.1f s\n", seconds) })
	})
	b.ReportMetric(median(again), "rerun-%")
	b.ReportMetric(median(balancer), "balancer-MiB")
	if median(again) > 5 || median(balancer) > 30 {
		b.Errorf("a rerun took %.1f%% of an install (5%% allowed), and the balancer %.1f MiB (30 allowed)", median(again), median(balancer))
	}
}

func (s *site) number(commands string) float64 {
	n, err := strconv.ParseFloat(strings.TrimSpace(s.on(s.lab.Hosts()[:1], commands)[0]), 64)
	check(s.B, err)
	return n
}

func BenchmarkScale(b *testing.B) {
	s := newSite(b)
	for _, workers := range []int{2, 6, 12} {
		hosts := rig.Five()[:3]
		for i := range workers {
			hosts = append(hosts, fmt.Sprint("w", i+1))
		}
		b.ReportMetric(s.timed(hosts, s.ours, nil).seconds, fmt.Sprintf("%d-workers-s", workers))
	}
}

func BenchmarkSiteCreate(b *testing.B) {
	desk := rig.Desk{Bin: "../../bin", Dir: b.TempDir()}
	nodeinstall, err := filepath.Abs("../../bin/nodeinstall")
	check(b, err)
	b.ReportMetric(0, "ns/op")
	for _, nodes := range []int{250, 1000, 4000} {
		text := rig.ClusterFile(rig.Five()[:3]...)
		for i := range nodes - 3 {
			text += fmt.Sprintf("  - {name: w%d, address: 10.78.%d.%d, roles: [worker]}\n", i, i/250, 1+i%250)
		}
		check(b, desk.Write("cluster.yaml", text+"network: {pods: 10.128.0.0/12}\n"))
		took := repeat(3, func() sample {
			check(b, os.RemoveAll(filepath.Join(desk.Dir, "site")))
			return measure(b, desk.Dir, nodeinstall, "site", "create", "cluster.yaml", "-o", "site")
		})
		size, err := desk.Run(b.Context(), "cat site/kits/* | wc -c")
		check(b, err)
		bytes, err := strconv.ParseFloat(strings.TrimSpace(size), 64)
		check(b, err)
		b.ReportMetric(took.seconds, fmt.Sprintf("%d-nodes-s", nodes))
		b.ReportMetric(bytes/1e6, fmt.Sprintf("%d-nodes-MB", nodes))
	}
}
