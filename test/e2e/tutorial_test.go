//go:build e2e

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/test/lab"
	"github.com/kubeferry/kubeferry/test/rig"
)

// example is a block of the tutorial, and the output that the page shows after it.
var example = regexp.MustCompile("(?s)```(sh|yaml)\n# ([^\n]*)\n(.*?)```\n(?:\n```text\n(.*?)```)?")

// TestTutorial types the tutorial's examples in order. The desk works in a folder of the stick.
func TestTutorial(t *testing.T) {
	long(t)
	page, err := os.ReadFile("../../docs/tutorial.md")
	w := newWorld(t)
	w.must(err)
	spec := w.publishTutorial()
	w.boot([]string{"node1", "node2", "node3"})
	w.desk("mkdir desk")

	examples := example.FindAllStringSubmatch(string(page), -1)
	blocks := strings.Count(string(page), "```sh\n") + strings.Count(string(page), "```yaml\n")
	if len(examples) != blocks {
		t.Fatalf("%d of %d examples say where they go", len(examples), blocks)
	}
	for _, match := range examples {
		language, where, text, shown := match[1], match[2], match[3], match[4]
		switch {
		case where == "cluster.yaml":
			w.must(w.Write("desk/"+where, text+rig.Settings))
		case language == "yaml":
			w.must(w.Write("desk/"+where, text))
		default:
			w.printsAsShown(w.typeIn(where, text), shown)
		}
		if text == "bundle init\n" {
			w.must(w.Write("desk/bundle.yaml", spec))
		}
	}
}

// publishTutorial serves the tutorial's images, and returns the lab's stand-in for the default spec.
func (w *world) publishTutorial() string {
	extras := []string{catalog.MetricsServer, catalog.LocalVolumes}
	if lab.CanQueue(w.Context()) {
		extras = append(extras, catalog.NetworkPolicies)
	}
	line, err := w.up.PublishExtras(w.Context(), extras...)
	w.must(err)
	images, err := catalog.ExtraImages(catalog.LocalVolumes)
	w.must(err)
	busybox := images[len(images)-1]
	w.must(w.up.Retag(w.Context(), "docker.io/library/busybox:1.37.0", busybox.Expand(busybox.Image)))
	return strings.Replace(w.up.Spec(v134), "name: lab", "name: k8s", 1) + line
}

// typeIn runs commands where the tutorial says, and returns what the desk or the first node printed.
func (w *world) typeIn(where, commands string) string {
	w.Helper()
	const login = "cd /root; unset KUBECONFIG\n"
	switch where {
	case "on the connected machine":
		flags := " --cache .cache --mirror " + strings.Join(w.up.Mirrors(), " --mirror ")
		inLab := strings.NewReplacer(
			"bundle lock", "bundle lock"+flags,
			"bundle build", "bundle build"+flags,
			"/media/usb", "..")
		return w.desk("cd desk\n" + inLab.Replace(commands))
	case "on every node":
		jobs := w.startAll(login + commands)
		w.waitAll(jobs)
		return jobs["node1"].output()
	}
	return w.sh(strings.TrimPrefix(where, "on "), login+commands)
}
