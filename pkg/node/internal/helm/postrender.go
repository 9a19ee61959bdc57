package helm

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/addon/charts"
	"github.com/kubeferry/kubeferry/internal/addon/objects"
	"github.com/kubeferry/kubeferry/pkg/node/internal/inventory"
)

// Helm hands what it has rendered to a plugin before it applies anything. The
// plugin is this program, which one argument turns into a filter before main starts.
const (
	pluginName     = "kubeferry"
	pluginArgument = "--kubeferry-post-render"
	finishingFile  = "finishing.json"
	refusalFile    = workDir + "/refusal.txt"
)

const pluginYAML = `apiVersion: v1
name: %s
version: 1.0.0
type: postrenderer/v1
runtime: subprocess
runtimeConfig:
  platformCommand: [{command: /proc/%d/exe, args: [%s]}]
`

func init() {
	if len(os.Args) != 2 || os.Args[1] != pluginArgument {
		return
	}
	if err := filter(); err != nil {
		_ = os.WriteFile(refusalFile, []byte(err.Error()), 0o600) // Helm fails either way.
		os.Exit(1)
	}
	os.Exit(0)
}

// Refusal is a fault that was found in the chart's objects, before Helm changed anything. It quotes no site value.
type Refusal struct{ text string }

func (r *Refusal) Error() string { return r.text }

// Finishing is what turns Helm's rendering into the objects that are applied.
type Finishing struct {
	Addon addon.Stored
	// CRDs are those of the chart's crds folder. Helm does not pass them, and a patch may be for them.
	CRDs    []objects.Object
	Site    addon.Site
	Bundled addon.Bundled
	// Guarded are objects from before the release, which it may change but never delete.
	Guarded []addon.ID
	// Spared are hooks that exist and must not be made anew, which Helm does by deleting them.
	Spared []addon.ID
}

func (c *Client) writePlugin(f Finishing) error {
	chartless := *f.Addon.Helm
	chartless.Chart = nil
	f.Addon.Helm = &chartless
	if _, err := c.writeJSON(finishingFile, f); err != nil {
		return err
	}
	plugin := fmt.Appendf(nil, pluginYAML, pluginName, os.Getpid(), pluginArgument)
	_, err := c.write("plugins/"+pluginName+"/plugin.yaml", plugin)
	return err
}

func filter() error {
	data, err := os.ReadFile(workDir + "/" + finishingFile)
	if err != nil {
		return err
	}
	var f Finishing
	if err := json.Unmarshal(data, &f); err != nil {
		return err
	}
	rendered, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	finished, err := f.finish(string(rendered))
	if err != nil {
		return err
	}
	_, err = os.Stdout.Write(finished)
	return err
}

func (f Finishing) finish(rendered string) ([]byte, error) {
	all, err := charts.Parse(rendered)
	if err != nil {
		return nil, &Refusal{f.Site.Hide(err.Error())}
	}
	parts, err := f.Addon.Finish(charts.Rendering{Objects: slices.Concat(f.CRDs, all), CRDs: f.CRDs}, f.Site, f.Bundled)
	if err != nil {
		return nil, err
	}
	Guard(parts.Release, f.Addon.Namespace, f.Guarded)
	wanted := slices.DeleteFunc(parts.Release, func(o objects.Object) bool {
		return charts.Events(o) != "" && slices.ContainsFunc(f.Spared, addon.IDOf(o, f.Addon.Namespace).Same)
	})
	return documents(slices.Concat(wanted, parts.Tests))
}

const (
	deletePolicy   = "helm.sh/hook-delete-policy"
	beforeCreation = "before-hook-creation"
)

// Guard takes from Helm the deletion of what may hold data, or the password to it. Pruning decides that.
func Guard(all []objects.Object, namespace string, more []addon.ID) {
	for _, o := range all {
		id := addon.IDOf(o, namespace)
		policy := o.GetAnnotations()[deletePolicy]
		switch isHook := charts.Events(o) != ""; {
		case isHook && id.Is("Job.batch", "Pod") && policy != "" && !strings.Contains(policy, beforeCreation):
			annotate(o, deletePolicy, policy+","+beforeCreation) // A failed one would block every later attempt.
		case isHook || IsKept(o):
		case id.HoldsData() || id.Is("Secret") || slices.ContainsFunc(more, id.Same):
			annotate(o, inventory.ResourcePolicy, "keep")
			annotate(o, inventory.Guarded, "true")
		}
	}
}

// IsKept reports whether Helm leaves an object of its manifest when it uninstalls the release.
func IsKept(o objects.Object) bool { return o.GetAnnotations()[inventory.ResourcePolicy] == "keep" }

// annotate leaves the other annotations as they are, even one that the API server will refuse.
func annotate(o objects.Object, name, value string) {
	metadata, _ := o.Object["metadata"].(map[string]any)
	annotations, has := metadata["annotations"].(map[string]any)
	if !has {
		annotations = map[string]any{}
		metadata["annotations"] = annotations
	}
	annotations[name] = value
}

// documents is never empty, which Helm would take for a failure.
func documents(all []objects.Object) ([]byte, error) {
	text := []byte("---\n")
	for _, o := range all {
		document, err := yaml.Marshal(o.Object)
		if err != nil {
			return nil, err
		}
		text = append(append(text, document...), "---\n"...)
	}
	return text, nil
}
