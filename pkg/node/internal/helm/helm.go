// Package helm runs the bundle's own Helm on a control plane.
package helm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/addon/charts"
	"github.com/kubeferry/kubeferry/internal/addon/objects"
	"github.com/kubeferry/kubeferry/internal/addon/values"
	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/host/command"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/kube"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/entry"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// Manager is the name under which Helm applies objects.
const Manager = "helm"

const (
	// workDir is in memory, as it holds a site's values.
	workDir    = "/run/kubeferry-helm"
	kubeconfig = workDir + "/kubeconfig"
	// spareDir has Helm while the node has not installed it: early in an upgrade, or after its last Helm add-on.
	spareDir   = "/usr/local/lib/kubeferry-helm"
	maxHistory = "10"
)

// ErrMissing says that none of the node's bundles has Helm.
var ErrMissing = errors.New("no bundle on this node has Helm")

// Client works on one release. A host runs one at a time.
type Client struct {
	s               *session.Session
	program         string
	name, namespace string
	// timeout bounds each of Helm's waits for a hook.
	timeout time.Duration
}

// Open readies the Helm of a bundle, or else of any other that the node has.
func Open(
	ctx context.Context, s *session.Session, root digest.Digest, name, namespace string, timeout time.Duration,
) (*Client, error) {
	c := &Client{s: s, name: name, namespace: namespace, timeout: timeout}
	c.Close() // A killed run has left its files.
	for _, root := range append([]digest.Digest{root}, s.Bundles.Loaded()...) {
		for _, f := range s.Bundles.Share(root).Files {
			if f.Name != catalog.HelmFile {
				continue
			}
			if err := c.useProgram(ctx, root, f.Entries[0]); err != nil {
				c.Close() // Its kubeconfig has a key.
				return nil, err
			}
			return c, nil
		}
	}
	return nil, ErrMissing
}

func (c *Client) useProgram(ctx context.Context, root digest.Digest, program archive.Entry) error {
	files := c.s.Host.Files
	if err := files.MkdirAll(workDir, 0o700); err != nil {
		return err
	}
	if err := c.writeKubeconfig(); err != nil {
		return err
	}
	if c.program = program.Path; c.s.Host.Exists(c.program) {
		return nil
	}
	c.program = path.Join(spareDir, "helm")
	if err := files.MkdirAll(spareDir, 0o755); err != nil {
		return err
	}
	content, err := entry.Open(ctx, c.s.Bundles.Get(root), program)
	if err != nil {
		return err
	}
	defer content.Close()
	return files.Fill(c.program, program.Mode, func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
}

// writeKubeconfig keeps Helm off admin.conf, which root's kubectl may have pointed at another cluster.
func (c *Client) writeKubeconfig() error {
	id, err := c.s.Clients.Identity(kit.KubernetesCA)
	if err != nil {
		return err
	}
	site := c.s.Kit.Cluster
	access := kube.Kubeconfig{
		Cluster: site.Name, User: Manager, Server: "https://" + config.Endpoint(site), CA: id.Trust, Pair: id.Pair,
	}
	data, err := access.Marshal()
	if err != nil {
		return err
	}
	return disk.Write(c.s.Host.Files, kubeconfig, data, 0o600)
}

// Close removes the client's files.
func (c *Client) Close() {
	_ = c.s.Host.Files.RemoveAll(workDir) // The next Open tries again.
	_ = c.s.Host.Files.RemoveAll(spareDir)
}

func (c *Client) write(name string, data []byte) (string, error) {
	file := path.Join(workDir, name)
	if err := c.s.Host.Files.MkdirAll(path.Dir(file), 0o700); err != nil {
		return "", err
	}
	return file, disk.Write(c.s.Host.Files, file, data, 0o600)
}

func (c *Client) writeJSON(name string, value any) (string, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	return c.write(name, data)
}

func (c *Client) writeChart(chart charts.Files) (string, error) {
	packed, err := chart.Pack()
	if err != nil {
		return "", err
	}
	return c.write("chart.tgz", packed)
}

// run gives Helm none of the host's own settings, plugins or caches.
func (c *Client) run(ctx context.Context, args ...string) ([]byte, error) {
	cmd := command.New(append([]string{c.program, "--namespace=" + c.namespace}, args...)...)
	cmd.Dir = workDir
	cmd.Env = []string{"HOME=" + workDir, "HELM_PLUGINS=" + workDir + "/plugins", "KUBECONFIG=" + kubeconfig}
	out, err := c.s.Host.Commands.Run(ctx, cmd)
	failure, failed := errors.AsType[*command.Error](err)
	if !failed {
		return out, err
	}
	if _, message, found := strings.Cut("\n"+failure.Stderr, "\nError: "); found {
		return nil, fmt.Errorf("helm %s: %s", args[0], strings.TrimSpace(message))
	}
	return nil, fmt.Errorf("helm %s: %w\n%s", args[0], failure.Cause, ui.Tail(failure.Stderr, 15))
}

// Upgrade is a new revision, or a release's first.
type Upgrade struct {
	Chart  charts.Files
	Values values.Values
	// Inputs identifies all that the revision is made from.
	Inputs string
	// Adopt takes over objects that Helm did not make.
	Adopt bool
	Finishing
}

// Upgrade returns once the objects are applied and the hooks have run. As in a plain `helm upgrade`, post-install
// hooks do not wait for pods to be ready: a chart's pods may need such a hook.
func (c *Client) Upgrade(ctx context.Context, u Upgrade) error {
	chart, err := c.writeChart(u.Chart)
	if err != nil {
		return err
	}
	valuesFile, err := c.writeJSON("values.json", u.Values)
	if err != nil {
		return err
	}
	if err := c.writePlugin(u.Finishing); err != nil {
		return err
	}
	_, err = c.run(ctx, "upgrade", c.name, chart, "--install", "--values="+valuesFile, "--reset-values",
		"--post-renderer="+pluginName, "--labels="+inputsLabel+"="+u.Inputs, "--skip-crds", "--hide-notes",
		"--force-conflicts", "--take-ownership="+strconv.FormatBool(u.Adopt),
		"--history-max="+maxHistory, "--timeout="+c.timeout.String())
	if refusal := c.s.Host.Text(refusalFile); err != nil && refusal != "" {
		return &Refusal{refusal}
	}
	return err
}

// Baseline makes objects that exist into a release's first revision, as they are. The chart then comes
// as an upgrade: its install hooks do not run on a live application, and a failure has somewhere to roll back to.
func (c *Client) Baseline(ctx context.Context, all []objects.Object) error {
	text, err := documents(all)
	if err != nil {
		return err
	}
	chart, err := c.writeChart(charts.Files{
		{Name: "Chart.yaml", Data: []byte("apiVersion: v2\nname: adopted\nversion: 0.0.0\n")},
		{Name: "objects.yaml", Data: text},
		{Name: "templates/objects.yaml", Data: []byte(`{{ .Files.Get "objects.yaml" }}`)},
	})
	if err != nil {
		return err
	}
	_, err = c.run(ctx, "install", c.name, chart, "--take-ownership", "--force-conflicts",
		"--description=Adopted the add-on's objects")
	return err
}

// Rollback makes a new revision like an earlier one.
func (c *Client) Rollback(ctx context.Context, revision int) error {
	_, err := c.run(ctx, "rollback", c.name, strconv.Itoa(revision), "--force-conflicts",
		"--history-max="+maxHistory, "--timeout="+c.timeout.String())
	return err
}

// Uninstall deletes the release's objects, but for those that Guard has marked, and its history.
func (c *Client) Uninstall(ctx context.Context, hooks bool) error {
	_, err := c.run(ctx, "uninstall", c.name, "--ignore-not-found", "--no-hooks="+strconv.FormatBool(!hooks),
		"--timeout="+c.timeout.String())
	return err
}

// Objects returns those of the latest revision, with its hooks.
func (c *Client) Objects(ctx context.Context) (all []objects.Object, _ error) {
	for _, part := range []string{"hooks", "manifest"} {
		text, err := c.run(ctx, "get", part, c.name)
		if err != nil {
			return nil, err
		}
		some, err := charts.Parse(string(text))
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}
