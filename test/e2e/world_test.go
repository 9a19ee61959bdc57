//go:build e2e

// Package e2e proves kubeferry's claims on real systemd, containerd, etcd and Kubernetes.
package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/test/lab"
	"github.com/kubeferry/kubeferry/test/rig"
)

const (
	bin = "../../bin"
	// patience only ends a test that has hung.
	patience = 6 * time.Minute
)

var (
	v133 = lab.Release{Kubernetes: "v1.33.4"}
	v134 = lab.Release{}
	v136 = lab.Release{Kubernetes: "v1.36.4"}
	// v134Etcd37 is where the upgrade from v133 goes.
	v134Etcd37 = lab.Release{Etcd: "v3.7.4"}
)

var (
	// four is the smallest cluster that can lose a control plane and has a worker.
	four   = []string{"cp1", "cp2", "cp3", "w1"}
	planes = four[:3:3]
)

// long leaves a test to `make e2e-full`, which keeps `make e2e` short enough for every change.
func long(t *testing.T) {
	if testing.Short() {
		t.Skip("make e2e-full runs it")
	}
}

// world is one test's lab, and the desk whose folder is the lab's media.
type world struct {
	*testing.T
	rig.Desk
	up  *lab.Upstream
	lab *lab.Lab
	// vm, if set, makes the hosts virtual machines.
	vm *lab.VM
}

// patience is longer for emulated hosts.
func (w *world) patience() time.Duration {
	if w.vm != nil {
		return 3 * patience
	}
	return patience
}

// interval is the time between two looks at a condition. Each look costs an emulated host dearly.
func (w *world) interval() time.Duration {
	if w.vm != nil {
		return 15 * time.Second
	}
	return 250 * time.Millisecond
}

func newWorld(t *testing.T, releases ...lab.Release) *world {
	w := &world{T: t, Desk: rig.Desk{Bin: bin, Dir: t.TempDir()}}
	var err error
	w.up, err = lab.StartUpstream(t.Context(), t.Output(), releases...)
	w.must(err)
	t.Cleanup(func() { _ = w.up.Close() })
	return w
}

// installed returns a world whose hosts form a cluster.
func installed(t *testing.T, hosts ...string) *world {
	w := newWorld(t)
	w.bundle("k8s", v134, "")
	w.site(rig.ClusterFile(hosts...))
	w.boot(hosts)
	w.all(rig.Up)
	return w
}

// part runs one of several tests that share a cluster. A failure ends them all.
func (w *world) part(name string, test func(*world)) {
	passed := w.T.Run(name, func(t *testing.T) {
		inner := *w
		inner.T = t
		test(&inner)
	})
	if !passed {
		w.FailNow()
	}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// bundle builds NAME.tar with the workload's image, and takes the installer out of it.
func (w *world) bundle(name string, r lab.Release, flags string) {
	w.Helper()
	w.must(w.Bundle(w.Context(), w.up, name, w.spec(r), flags))
	if name == "k8s" {
		w.desk("tar -xf k8s.tar nodeinstall")
	}
}

func (w *world) spec(r lab.Release) string {
	return w.up.Spec(r) + "images: [" + lab.WorkloadImage + "]\n"
}

func (w *world) site(clusterFile string) {
	w.Helper()
	w.must(w.Site(w.Context(), clusterFile))
}

func (w *world) desk(script string) string {
	w.Helper()
	out, err := w.Desk.Run(w.Context(), script)
	w.must(err)
	w.noSecrets(out)
	return out
}

// boot starts the hosts. With KEEP=1 in the environment, a failed test leaves them up.
func (w *world) boot(hosts []string, packages ...string) {
	w.Helper()
	l, err := lab.Up(w.Context(), lab.Options{
		Name: "e2e", Hosts: hosts, Media: w.Dir, Packages: packages, Log: w.Output(), VM: w.vm,
	})
	w.must(err)
	w.lab = l
	w.Cleanup(func() {
		if w.Failed() {
			w.logTroubles(l.Hosts()[0])
		}
		if !w.Failed() || os.Getenv("KEEP") != "1" {
			w.must(l.Down())
		}
	})
}

// logTroubles ends a failed test's log with the state of its cluster, as the lab is about to go.
func (w *world) logTroubles(h *lab.Host) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	out, _ := h.Run(ctx, rig.Script(`set +e; k() { kubectl "$@" --request-timeout=10s --no-headers; }
df -h /var | tail -n 1
journalctl -q -u kubeferry-balancer -n 4 | cut -c1-400
k get events -A --field-selector type=Warning --sort-by .lastTimestamp | tail -n 3 | cut -c1-400
k get pods -A -o wide | grep -Ev '([0-9]+)/\1 +Running|Completed' | head -n 4; true`))
	w.Logf("on %s:\n%s", h.Name, out)
}

var secret = regexp.MustCompile(`PRIVATE KEY|LS0tLS1CRUdJTi|eyJhbGci|\b[a-z0-9]{6}\.[a-z0-9]{16}\b|MIG[A-Za-z0-9+/]{40}`)

// noSecrets sees every output of every command.
func (w *world) noSecrets(out string) {
	if found := secret.FindString(out); found != "" {
		w.Errorf("the output has a key or a token (%s):\n%s", found, out)
	}
}

func (w *world) try(host, commands string) (string, error) {
	j := w.start(host, commands)
	<-j.done
	return j.output(), j.err
}

func (w *world) sh(host, commands string) string {
	w.Helper()
	return w.start(host, commands).wait()
}

// says runs commands that must succeed and print each text.
func (w *world) says(host, commands string, texts ...string) {
	w.Helper()
	w.contains(w.sh(host, commands), texts...)
}

// refuses runs commands that must fail and print each text.
func (w *world) refuses(host, commands string, texts ...string) string {
	w.Helper()
	j := w.start(host, commands)
	j.fails(texts...)
	return j.output()
}

func (w *world) contains(out string, texts ...string) {
	w.Helper()
	for _, text := range texts {
		if !strings.Contains(out, text) {
			w.Fatalf("want %q in:\n%s", text, out)
		}
	}
}

func (w *world) names(hosts []string) []string {
	if len(hosts) > 0 {
		return hosts
	}
	for _, h := range w.lab.Hosts() {
		if h.Name != "laptop" {
			hosts = append(hosts, h.Name)
		}
	}
	return hosts
}

// startAll starts commands on the hosts, or on all of them.
func (w *world) startAll(commands string, hosts ...string) map[string]*job {
	jobs := map[string]*job{}
	for _, host := range w.names(hosts) {
		jobs[host] = w.start(host, commands)
	}
	return jobs
}

func (w *world) all(commands string, hosts ...string) map[string]*job {
	w.Helper()
	jobs := w.startAll(commands, hosts...)
	w.waitAll(jobs)
	return jobs
}

func (w *world) waitAll(jobs map[string]*job) {
	w.Helper()
	finished := make(chan *job, len(jobs))
	for _, j := range jobs {
		go func() { <-j.done; finished <- j }()
	}
	for range jobs { // The first failure ends the test, as the rest may wait for it.
		if j := <-finished; regexp.MustCompile(`nodeinstall (up|load|etcd|certs r)`).MatchString(j.commands) {
			lines := strings.Split(strings.TrimSpace(j.wait()), "\n")
			w.Log(lines[len(lines)-1])
		} else {
			j.wait()
		}
	}
}

func (w *world) eventually(what string, holds func() error) {
	w.Helper()
	tick := time.NewTicker(w.interval())
	defer tick.Stop()
	for deadline := time.Now().Add(w.patience()); ; <-tick.C {
		err := holds()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			w.Fatalf("gave up on %s: %v", what, err)
		}
	}
}

// until runs commands until they succeed.
func (w *world) until(host, commands string) (out string) {
	w.Helper()
	w.eventually(host+": "+commands, func() (err error) {
		if out, err = w.try(host, commands); err != nil {
			err = fmt.Errorf("%w\n%s", err, out)
		}
		return err
	})
	return out
}

// check waits for the nodes and then tests the cluster from the first host that is named.
func (w *world) check(host string, nodes int) {
	w.Helper()
	w.says(host, w.doc("sudo nodeinstall check")+" --timeout 4m", "ok     pod-to-pod traffic")
	if got := strings.Count(w.sh(host, "kubectl get nodes"), " Ready "); got != nodes {
		w.Fatalf("%d nodes are Ready and schedulable, want %d", got, nodes)
	}
}

// healthy waits until every node's status is good, which includes that etcd's members hold the same data.
func (w *world) healthy() {
	w.Helper()
	for host, j := range w.startAll("nodeinstall status") {
		if <-j.done; j.err != nil {
			w.until(host, "nodeinstall status")
		}
	}
}

var manual = sync.OnceValue(func() (text string) {
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md") {
		data, _ := os.ReadFile(page)
		text += string(data)
	}
	return regexp.MustCompile(`(?m) +#.*$`).ReplaceAllString(text, "")
})

// doc returns a command after checking that it is a line of the manual.
func (w *world) doc(command string) string {
	w.Helper()
	if !strings.Contains(manual(), "\n"+command+"\n") {
		w.Errorf("the manual has no line %q", command)
	}
	return command
}
