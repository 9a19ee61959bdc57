//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	virtualIP    = "10.77.0.100"
	hasVirtualIP = "ip -4 -o address | grep -F ' " + virtualIP + "/32 '"
)

// holderAmong waits until one of some hosts has the virtual IP.
func (w *world) holderAmong(hosts []string) (holder string) {
	w.Helper()
	w.eventually("a holder of the virtual IP", func() error {
		for _, holder = range hosts {
			if _, err := w.try(holder, hasVirtualIP); err == nil {
				return nil
			}
		}
		return fmt.Errorf("none of %v has it", hosts)
	})
	return holder
}

func planesBut(host string) []string {
	return slices.DeleteFunc(slices.Clone(planes), func(other string) bool { return other == host })
}

// callVirtualIP calls the API from outside the cluster, on a new connection each time.
func (w *world) callVirtualIP() *pulse {
	transport := &http.Transport{DialContext: w.lab.Dial, TLSClientConfig: w.admin(), DisableKeepAlives: true}
	client := &http.Client{Transport: transport}
	p := w.pulse(func(ctx context.Context, _ int) error {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+virtualIP+":6443/version", nil)
		return expect(client, req, http.StatusOK)
	})
	w.answeredAgain(p)
	return p
}

func (w *world) answeredAgain(p *pulse) {
	w.Helper()
	since := time.Now()
	w.eventually("an answer from the virtual IP", func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		if !p.last.After(since) {
			return errors.New("no call has succeeded")
		}
		return nil
	})
}

// wantPromptMove holds the product to its promise only with SWEEP=1, as a slow machine can break it.
func (w *world) wantPromptMove(calls *pulse, what string) {
	w.Helper()
	w.answeredAgain(calls)
	if gap, limit := calls.end(w, what), 5*time.Second; sweep() && gap > limit {
		w.Errorf("%s: the longest gap was %s; want at most %s", what, gap, limit)
	}
}

// carryKubectl puts ./kubectl on the media, as workers have none.
func (w *world) carryKubectl() {
	kubectl, err := w.lab.Host("cp1").Command(w.Context(), "cat", "/usr/local/bin/kubectl").Output()
	w.must(err)
	w.must(os.WriteFile(filepath.Join(w.Dir, "kubectl"), kubectl, 0o755))
}

// startKubectlLoop has a worker call the virtual IP until /run/enough exists, and print the time of each answer.
func (w *world) startKubectlLoop(worker string) *job {
	w.carryKubectl()
	loop := w.start(worker, `call() {
  ./kubectl --kubeconfig site/admin.kubeconfig --server https://`+virtualIP+`:6443 --request-timeout 1s \
    get --raw /version >/dev/null 2>&1 && date +'answered %s.%N'
}
rm -f /run/enough
until test -e /run/enough; do call || true; sleep 0.2; done
until call; do sleep 0.2; done`)
	loop.prints("answered")
	return loop
}

func longestGap(output string) (longest float64) {
	var last float64
	for _, match := range regexp.MustCompile(`answered (\S+)`).FindAllStringSubmatch(output, -1) {
		at, _ := strconv.ParseFloat(match[1], 64)
		if last != 0 {
			longest = max(longest, at-last)
		}
		last = at
	}
	return longest
}

func virtualIPRidesOutAPowerCut(w *world) {
	holder := w.holderAmong(planes)
	w.says(holder, hasVirtualIP, "deprecated")
	w.sh(holder, "ip route get 10.77.0.14 | grep -F 'src "+w.lab.Host(holder).Address+" '")
	w.sh(holder, "kubectl get nodes -o yaml | not grep -F "+virtualIP)
	w.says(holder, w.doc("journalctl -u kubeferry-virtual-ip"), "took the virtual IP")
	loop, calls := w.startKubectlLoop("w1"), w.callVirtualIP()

	w.must(w.lab.Host(holder).PowerCut())
	w.Logf("the address went from %s to %s", holder, w.holderAmong(planesBut(holder)))
	w.wantPromptMove(calls, "calls through a power cut")
	w.sh("w1", "touch /run/enough")
	w.Logf("kubectl on w1 had no answer for at most %.1fs, its own timeout included", longestGap(loop.wait()))

	w.must(w.lab.Host(holder).Boot(w.Context()))
	w.healthy()
	w.says(holder, "nodeinstall check --timeout 4m", "ok     virtual IP")
}

func virtualIPLeavesAHolderThatIsCutOff(w *world) {
	// With ARP off too, the next holder cannot hear the old one, and must wait for it by the clock.
	const cut = "iptables -I INPUT -i eth0 -j DROP; ip link set eth0 arp off"
	const freeze = "systemctl kill --signal=%s kubeferry-virtual-ip"
	for _, accident := range []struct{ name, begin, end string }{
		{"a cut", cut, "ip link set eth0 arp on; iptables -D INPUT -i eth0 -j DROP"},
		{"a frozen service", fmt.Sprintf(freeze, "STOP"), fmt.Sprintf(freeze, "CONT")},
	} {
		holder := w.holderAmong(planes)
		calls := w.callVirtualIP()
		w.sh(holder, accident.begin)
		w.holderAmong(planesBut(holder))
		w.sh(holder, "if "+hasVirtualIP+"; then exit 1; fi")
		w.wantPromptMove(calls, "calls through "+accident.name)
		w.sh(holder, accident.end)
		w.until(holder, "nodeinstall status")
	}
	w.healthy()
}

// plainGet calls a plain HTTP port of a host from outside the cluster.
func (w *world) plainGet(host, portAndPath string) (status int, body string, err error) {
	transport := &http.Transport{DialContext: w.lab.Dial, DisableKeepAlives: true}
	url := "http://" + w.lab.Host(host).Address + portAndPath
	req, _ := http.NewRequestWithContext(w.Context(), http.MethodGet, url, nil)
	resp, err := (&http.Client{Transport: transport, Timeout: 10 * time.Second}).Do(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text), err
}

func (w *world) healthPortSays(host string, want int) {
	w.Helper()
	w.eventually(fmt.Sprint("status ", want, " from the health port of ", host), func() error {
		status, _, err := w.plainGet(host, ":8080/")
		if err == nil && status != want {
			return fmt.Errorf("it is %d", status)
		}
		return err
	})
}

func healthPortFollowsTheAPIServer(w *world) {
	for _, host := range planes {
		w.healthPortSays(host, http.StatusOK)
	}
	holder := w.holderAmong(planes)
	calls := w.callVirtualIP()
	w.sh(holder, "kill -TERM $(pgrep -x kube-apiserver)") // As the kubelet does for a planned restart.
	w.healthPortSays(holder, http.StatusServiceUnavailable)
	w.holderAmong(planesBut(holder))
	w.wantPromptMove(calls, "calls through a restart of the API server")
	w.healthPortSays(holder, http.StatusOK)
	w.healthy()
}

// metricsSay waits until a host's metrics have a line for each pattern, and returns them.
func (w *world) metricsSay(host string, patterns ...string) (page string) {
	w.Helper()
	w.eventually("the metrics of "+host, func() (err error) {
		if _, page, err = w.plainGet(host, ":9180/metrics"); err != nil {
			return err
		}
		for _, pattern := range patterns {
			if !regexp.MustCompile(`(?m)^kubeferry_` + pattern + `$`).MatchString(page) {
				return fmt.Errorf("no line matches %s in:\n%s", pattern, page)
			}
		}
		return nil
	})
	w.noSecrets(page)
	return page
}

func metricsShowTheNodes(w *world) {
	const date = `[1-9]\d{9}`
	w.metricsSay("w2", "drift_findings 0", "unknown_findings 0", "status_success 1",
		`node_info\{.*node="w2".*kubernetes="v1\.34\.3",etcd=""\} 1`,
		`certificate_expiry_timestamp_seconds\{name="kubelet",ca="false"\} `+date)
	w.sh("w2", "echo '# by hand' >>/etc/crictl.yaml")

	w.sh("cp1", "nodeinstall etcd backup")
	w.metricsSay("cp1", "backup_last_timestamp_seconds "+date, "backup_interval_seconds 86400",
		`certificate_expiry_timestamp_seconds\{name="ca",ca="true"\} `+date)
	w.eventually("one leader in the metrics", func() error {
		pages := ""
		for _, host := range planes {
			pages += w.metricsSay(host, "etcd_healthy 1", `etcd_size_bytes [1-9]\d+`, "etcd_quota_bytes 2147483648",
				`etcd_alarm\{alarm="NOSPACE"\} 0`)
		}
		if leaders := strings.Count(pages, "\nkubeferry_etcd_leader 1\n"); leaders != 1 {
			return fmt.Errorf("there are %d", leaders)
		}
		return nil
	})

	w.metricsSay("w2", "drift_findings 1")
	w.sh("w2", "nodeinstall repair")
	w.metricsSay("w2", "drift_findings 0")
}
