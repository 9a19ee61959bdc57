package node

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/kubeferry/kubeferry/internal/addon/values"
	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/pkg/node/internal/apps"
	"github.com/kubeferry/kubeferry/pkg/node/internal/remote"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// Load adds an application-only bundle to this node, in place of any that has
// its name: its packages, files and images and, on a control plane, its add-ons.
func Load(ctx context.Context, source string, opts Options) (*Result, error) {
	return load(ctx, host.Local(), source, opts)
}

func load(ctx context.Context, h host.Host, source string, opts Options) (*Result, error) {
	return operate(ctx, h, opts, func(s *session.Session) error {
		if err := s.RequireRecords(); err != nil {
			return err
		}
		given, err := readValues(opts.Values)
		if err != nil {
			return fmt.Errorf("--values: %w", err)
		}
		if err := openSource(ctx, s, source, opts); err != nil {
			return err
		}
		if err := s.LoadBundles(ctx); err != nil {
			return err
		}
		s.Waive(opts.Waive)
		err = apps.Load(ctx, s, apps.Options{Values: given, Purge: opts.Purge, NoHooks: opts.NoHooks, OnUse: opts.PullOnUse})
		if err == nil {
			remote.Supersede(ctx, s, s.Bundles.Source.Contents.Name)
		}
		return err
	})
}

func readValues(files map[string][]string) (map[string]values.Values, error) {
	given := map[string]values.Values{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for _, file := range files[name] {
			layer, err := values.Load(file)
			if err != nil {
				return nil, err
			}
			given[name] = values.Merge(given[name], layer)
		}
	}
	return given, nil
}

// Unload removes an application-only bundle, by its name. On a control plane it first removes the
// bundle's add-ons from the cluster. What holds data stays, unless the options say Purge.
func Unload(ctx context.Context, name string, opts Options) (*Result, error) {
	return unload(ctx, host.Local(), name, opts)
}

func unload(ctx context.Context, h host.Host, name string, opts Options) (*Result, error) {
	return operate(ctx, h, opts, func(s *session.Session) error {
		if err := s.RequireRecords(); err != nil {
			return err
		}
		if err := s.LoadBundles(ctx); err != nil {
			return err
		}
		err := apps.Unload(ctx, s, name, apps.Options{Purge: opts.Purge, NoHooks: opts.NoHooks})
		if err == nil {
			remote.Supersede(ctx, s, name)
		}
		return err
	})
}

// Applications is what runs on a cluster, as one node sees it.
type Applications struct {
	// Bundles are the application-only bundles that this node has.
	Bundles []Application `json:"bundles"`
	Addons  []Addon       `json:"addons"`
	Notes   []string      `json:"notes,omitempty"`
}

// Application is an application-only bundle on a node.
type Application struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
	Images int    `json:"images"`
}

func applicationsOf(s *session.Session) []Application {
	all := []Application{}
	for _, name := range slices.Sorted(maps.Keys(s.State.Apps)) {
		root := s.State.Apps[name]
		all = append(all, Application{name, root.String(), len(s.Bundles.Share(root).Images)})
	}
	return all
}

// Addon is how one add-on stands in the cluster.
type Addon struct {
	Name      string `json:"name"`
	Bundle    string `json:"bundle"`
	Namespace string `json:"namespace"`
	// Version is its chart's.
	Version string `json:"version,omitempty"`
	Helm    bool   `json:"helm"`
	// Revision is that of its Helm release which last came up.
	Revision int `json:"revision,omitempty"`
	// State is "ready", "not ready", "unloaded" or "unknown".
	State string `json:"state"`
	Why   string `json:"why,omitempty"`
	// Kept are the objects that have left it, and stay until they are purged.
	Kept []string `json:"kept,omitempty"`
}

// OK reports whether no add-on was found not ready, and the cluster answered where it was asked.
func (a *Applications) OK() bool {
	return !slices.ContainsFunc(a.Addons, func(addon Addon) bool { return addon.Why != "" })
}

const appsTimeout = time.Minute

// Apps lists this node's applications and, on a control plane, whether each add-on is ready. It changes nothing.
func Apps(ctx context.Context) (*Applications, error) { return listApps(ctx, host.Local()) }

func listApps(ctx context.Context, h host.Host) (*Applications, error) {
	opts := Options{DryRun: true, Progress: io.Discard, defaultTimeout: appsTimeout}
	return withSession(ctx, h, opts, func(s *session.Session) (*Applications, error) {
		if err := s.LoadBundles(ctx); err != nil {
			return nil, err
		}
		result := &Applications{Bundles: applicationsOf(s), Addons: []Addon{}}
		if s.Kit == nil && len(result.Bundles) > 0 { // A host that is no node may have files.
			return result, nil
		}
		if err := s.Require(); err != nil {
			return nil, err
		}
		listed, notes := apps.List(ctx, s)
		for _, a := range listed {
			result.Addons = append(result.Addons, Addon(a))
		}
		result.Notes = notes
		return result, nil
	})
}
