//go:build bench

package bench

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/test/lab"
	"github.com/kubeferry/kubeferry/test/rig"
)

const largeImage = "registry.example.com/lab/large:v1"

// boot starts hosts that last as long as the benchmark.
func (s *site) boot(hosts []string, packages ...string) {
	check(s.B, s.Site(s.Context(), rig.ClusterFile(hosts...)))
	var err error
	s.lab, err = lab.Up(s.Context(), lab.Options{Name: "bench", Hosts: hosts, Media: s.Dir, Packages: packages})
	check(s.B, err)
	s.Cleanup(func() { check(s.B, s.lab.Down()) })
}

// bundleLargeImage builds apps.tar.
func (s *site) bundleLargeImage(size int64) {
	check(s.B, s.up.Pad(s.Context(), largeImage, lab.WorkloadImage, size))
	spec := "apiVersion: kubeferry/v1\nkind: Bundle\nname: apps\nimages: [" + largeImage + "]\n"
	check(s.B, s.Bundle(s.Context(), s.up, "apps", spec, ""))
	s.desk("rm -r .cache")
}

// sum adds up the number that each host prints.
func (s *site) sum(hosts []*lab.Host, commands string) (total float64) {
	for _, out := range s.on(hosts, commands) {
		n, err := strconv.ParseFloat(strings.TrimSpace(out), 64)
		check(s.B, err)
		total += n
	}
	return total
}

// BenchmarkFanOut counts what three control planes send while 12 workers join with no bundle, and load an application.
func BenchmarkFanOut(b *testing.B) {
	s := newSite(b)
	s.bundleLargeImage(50e6)
	names := rig.Five()[:3]
	for i := range 12 {
		names = append(names, fmt.Sprint("w", i+1))
	}
	s.boot(names)
	planes, workers := s.lab.Hosts()[:3], s.lab.Hosts()[3:]
	s.on(planes, rig.Up)
	s.on(planes, "iptables -N SENT; iptables -A SENT; iptables -I OUTPUT -p tcp --sport 6445 ! -o lo -j SENT")
	const (
		sent = "iptables -nvxL SENT -Z | awk '$2 ~ /^[0-9]+$/ {print $2}'"
		held = "cat /var/lib/kubeferry/blobs/* | wc -c"
	)
	measure := func(what string, do func()) {
		before := s.sum(workers[:1], "{ "+held+"; } 2>/dev/null")
		do()
		total := s.sum(planes, sent)
		share := s.sum(workers[:1], held) - before
		b.ReportMetric(total/share, what+"-shares")
		b.Logf("%s: the control planes sent %.1f MB, and a worker's share is %.1f MB", what, total/1e6, share/1e6)
		if total > 4*share {
			b.Error("they may send 4 shares")
		}
	}
	measure("join", func() { s.on(workers, "./nodeinstall up --kit site/kits") })
	measure("load", func() { s.on(planes[:1], "nodeinstall cluster load apps.tar") })
}

// registryBeside has docker-registry serve the very file that the node has, so that both read the same pages.
const registryBeside = `sum=%s
v2=/var/lib/baseline/docker/registry/v2
blob=$v2/blobs/sha256/$(echo $sum | cut -c1-2)/$sum
link=$v2/repositories/lab/large/_layers/sha256/$sum
mkdir -p $blob $link
ln /var/lib/kubeferry/blobs/$sum $blob/data
printf sha256:$sum >$link/link
cat >/root/r.yml <<END
version: 0.1
storage: {filesystem: {rootdirectory: /var/lib/baseline}}
http: {addr: "127.0.0.1:5001"}
END
systemd-run -q docker-registry serve /root/r.yml
curl -sf --retry 20 --retry-connrefused --retry-delay 1 http://127.0.0.1:5001/v2/`

// BenchmarkServeLargeImage downloads a 2 GB layer from a node's endpoint, and from docker-registry on the same host.
func BenchmarkServeLargeImage(b *testing.B) {
	s := newSite(b)
	s.bundleLargeImage(2e9)
	s.boot([]string{"cp1", "w1"}, "curl", "docker-registry")
	plane, worker := s.lab.Hosts()[:1], s.lab.Hosts()[1:]
	s.on(s.lab.Hosts(), rig.Up)
	s.on(plane, "nodeinstall cluster load apps.tar --pull-on-use")
	sum := strings.TrimSpace(s.on(plane, "ls -S /var/lib/kubeferry/blobs | head -n 1")[0])
	s.on(plane, fmt.Sprintf(registryBeside, sum))
	download := func(hosts []*lab.Host, url string) sample {
		const curl = `curl -sf -o /dev/null -w '%%{size_download} %%{time_total}' '%s' | awk '$1 > 2e9 {print $2}'`
		return sample{seconds: s.sum(hosts, fmt.Sprintf(curl, url))}
	}
	ours := "http://127.0.0.1:6446/v2/lab/large/blobs/sha256:" + sum + "?ns=registry.example.com"
	theirs := "http://127.0.0.1:5001/v2/lab/large/blobs/sha256:" + sum
	pairs(b, 9, 1, func() sample { return download(plane, ours) }, func() sample { return download(plane, theirs) })

	b.ReportMetric(download(worker, ours).seconds, "through-a-worker-s")
	s.on(worker, "crictl --timeout 10m pull "+largeImage)
	const peak = "awk '/VmHWM/ {print $2 / 1024}' /proc/$(systemctl show -P MainPID kubeferry-bundles)/status"
	memory := max(s.sum(plane, peak), s.sum(worker, peak))
	if b.ReportMetric(memory, "MiB"); memory > 64 {
		b.Error("the service may use 64 MiB")
	}
}
