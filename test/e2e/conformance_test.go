//go:build e2e

package e2e

import (
	"encoding/xml"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/test/rig"
)

// conformanceTests is the length of test/conformance/testdata/conformance.yaml in Kubernetes 1.34.3.
const conformanceTests = 424

// junitCase is one test in ginkgo's report.
type junitCase struct {
	Name    string `xml:"name,attr"`
	Status  string `xml:"status,attr"`
	Failure string `xml:"failure"`
}

// TestConformance runs examples/conformance as a site would.
func TestConformance(t *testing.T) {
	if os.Getenv("CONFORMANCE") != "1" {
		t.Skip("make conformance runs it")
	}
	focus := os.Getenv("FOCUS")
	hosts := []string{"cp1", "w1", "w2"}
	w := newWorld(t)
	w.must(w.up.PublishConformance(w.Context()))
	w.bundle("k8s", v134, "")
	w.must(w.Bundle(w.Context(), w.up, "conformance", w.example("conformance/bundle.yaml"), ""))
	run := w.example("conformance/run.yaml")
	if focus != "" {
		run = strings.Replace(run, `--focus=\[Conformance\]`, `--focus=(`+focus+`).*\[Conformance\]`, 1)
	}
	w.must(w.Write("run.yaml", run))
	w.site(rig.ClusterFile(hosts...))
	w.boot(hosts)
	w.all(rig.Up)

	w.sh("cp1", w.doc("sudo nodeinstall cluster load conformance.tar"))
	w.sh("cp1", w.doc("sudo kubectl create -f run.yaml"))
	passed := 0
	for _, c := range w.conformanceReport() {
		switch {
		case c.Status == "passed" && strings.Contains(c.Name, "[Conformance]"):
			passed++
		case c.Status != "passed" && c.Status != "skipped":
			w.Errorf("%s: %s\n%s", c.Status, c.Name, c.Failure)
		}
	}
	w.Logf("%d of %d conformance tests passed", passed, conformanceTests)
	if passed == 0 || focus == "" && passed != conformanceTests {
		w.Fail()
	}

	w.sh("cp1", w.doc("sudo kubectl delete -f run.yaml"))
	w.sh("cp1", w.doc("sudo nodeinstall cluster unload conformance"))
	w.check("cp1", len(hosts))
	w.healthy()
}

func (w *world) example(name string) string {
	w.Helper()
	text, err := os.ReadFile("../../examples/" + name)
	w.must(err)
	return string(text)
}

// conformanceReport waits for the tests' pod to end, which takes longer than a job may.
func (w *world) conformanceReport() []junitCase {
	w.Helper()
	w.sh("cp1", "kubectl -n conformance wait --for=condition=Ready pod/tests --timeout=3m")
	// ginkgo's own time limit ends this wait.
	for range time.Tick(15 * time.Second) {
		phase := w.until("cp1", "kubectl -n conformance get pod tests -o jsonpath={.status.phase}")
		if phase != "Running" {
			break
		}
	}
	w.Log(w.sh("cp1", "kubectl -n conformance logs tests | grep -E '^(Ran [0-9]+ of|SUCCESS!|FAIL!)'"))
	// The tests print keys and tokens of their own, which a job would report.
	text, err := w.lab.Host("cp1").Run(w.Context(), "cat /var/log/conformance/junit_01.xml")
	w.must(err)
	var report struct {
		Cases []junitCase `xml:"testsuite>testcase"`
	}
	w.must(xml.Unmarshal([]byte(text), &report))
	return report.Cases
}
