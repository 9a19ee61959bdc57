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
	// cores is each host's quota, if not 0.
	cores float64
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
	s.lab, err = lab.Up(s.Context(), lab.Options{Name: "bench", Hosts: hosts, Media: s.Dir, Cores: s.cores})
	check(s.B, err)
	defer func() { check(s.B, s.lab.Down()) }()
	s.desk("sync")
	start, busy := time.Now(), s.busy()
	install()
	s.on(s.lab.Hosts(), "until timeout 0.5 bash -c '</dev/tcp/10.96.0.10/53'; do sleep 0.2; done")
	s.on(s.lab.Hosts()[:1], fmt.Sprintf(`until [ "$(kubectl get nodes | grep -c ' Ready ')" = %d ]; do sleep 0.2; done`, len(hosts)))
	seconds := time.Since(start).Seconds()
	cpuSeconds := s.busy() - busy
	fmt.Printf("%.0f s of CPU in %.1f s\n", cpuSeconds, seconds)
	if then != nil {
		then(seconds)
	}
	return sample{seconds: seconds, cpuSeconds: cpuSeconds}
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

// againstKubeadm compares a measure of our install with that of the baseline, on the same hosts.
func (s *site) againstKubeadm(hosts []string, target float64, measure func(sample) float64) {
	s.unpackForHand()
	n, err := strconv.Atoi(cmp.Or(os.Getenv("PAIRS"), "3"))
	check(s.B, err)
	run := func(install func()) func() sample {
		return func() sample { return sample{seconds: measure(s.timed(hosts, install, nil))} }
	}
	pairs(s.B, n, target, run(s.ours), run(s.byHand))
}

func elapsed(s sample) float64 { return s.seconds }

func BenchmarkInstallOneHost(b *testing.B) {
	newSite(b).againstKubeadm([]string{"cp1"}, 0.35, elapsed)
}

// BenchmarkInstallWithQuotas is like five slow machines, since no host can borrow another's time.
func BenchmarkInstallWithQuotas(b *testing.B) {
	s := newSite(b)
	s.cores = 0.4
	s.againstKubeadm(rig.Five(), 0.5, elapsed)
}

// BenchmarkInstallCPU compares the work, which is all that five hosts on shared cores can show.
func BenchmarkInstallCPU(b *testing.B) {
	newSite(b).againstKubeadm(rig.Five(), 0.9, func(s sample) float64 { return s.cpuSeconds })
}

func (s *site) number(commands string) float64 { return s.sum(s.lab.Hosts()[:1], commands) }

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
