package bundler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/bundler/helmchart"
	"github.com/kubeferry/kubeferry/internal/bundler/objects"
	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/pkg/lock"
	"github.com/kubeferry/kubeferry/pkg/spec"
)

// inputs reads what one add-on is made from, and pins what it downloads.
type inputs struct {
	*project
	kept, used []lock.Download
	frozen     bool
}

// manifests reads a URL, a file, or a folder's YAML and JSON files in name order.
func (in *inputs) manifests(ctx context.Context, source string) (all []objects.Object, _ error) {
	sources := []string{source}
	if entries, err := os.ReadDir(in.local(source)); err == nil && !spec.IsURL(source) {
		sources = nil
		for _, e := range entries {
			// Hidden files are editors' and macOS's, not manifests.
			if slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(e.Name()))) && e.Name()[0] != '.' {
				sources = append(sources, path.Join(source, e.Name()))
			}
		}
	}
	for _, source := range sources {
		data, err := in.read(ctx, source)
		var some []objects.Object
		if err == nil {
			some, err = objects.Parse(data)
		}
		if err != nil {
			return nil, fmt.Errorf("manifest %s: %w", source, err)
		}
		all = append(all, some...)
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("manifest %s holds no objects", source)
	}
	return all, nil
}

func (in *inputs) read(ctx context.Context, source string) ([]byte, error) {
	if spec.IsURL(source) {
		return in.download(ctx, source, nil)
	}
	f, err := os.Open(in.local(source))
	if err != nil {
		return nil, err
	}
	return fetch.ReadAll(f, objects.MaxSize)
}

// download reads a URL or, if chart is not nil, that chart's .tgz.
func (in *inputs) download(ctx context.Context, source string, chart *spec.Chart) ([]byte, error) {
	pin, limit := lock.Download{Source: source}, int64(objects.MaxSize)
	if chart != nil {
		pin.Version, limit = chart.Version, helmchart.MaxSize
	}
	pin, err := in.locate(ctx, pin, chart)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) {
		if repository, ok := strings.CutPrefix(cmp.Or(pin.URL, pin.Source), "oci://"); ok {
			return in.client.Blob(ctx, repository, pin.Digest)
		}
		return in.client.Get(ctx, cmp.Or(pin.URL, pin.Source), 0, -1)
	}
	var body io.ReadCloser
	if pin.Digest == "" {
		body, err = open()
	} else {
		body, err = in.cache.Through(ctx, pin.Digest, blob.UnknownSize, open)
	}
	if err != nil {
		return nil, err
	}
	data, err := fetch.ReadAll(body, limit)
	if err != nil {
		return nil, explainMismatch(err)
	}
	if pin.Digest == "" {
		pin.Digest, err = in.cache.PutBytes(data)
	}
	if !slices.Contains(in.used, pin) {
		in.used = append(in.used, pin)
	}
	return data, err
}

// locate completes a pin from the lock, or else as far as upstream's indexes can.
func (in *inputs) locate(ctx context.Context, pin lock.Download, chart *spec.Chart) (_ lock.Download, err error) {
	for _, known := range slices.Concat(in.used, in.kept) {
		if known.Source == pin.Source && known.Version == pin.Version {
			return known, nil
		}
	}
	switch {
	case in.frozen:
		return pin, fmt.Errorf("%s does not pin it; run `bundle lock`", in.lockPath)
	case chart != nil && chart.InRepository():
		pin.URL, pin.Digest, err = helmchart.FindInRepository(ctx, in.client, pin.Source, pin.Version)
	}
	// A chart repository's index may point into a registry, with a tag.
	if repository, ok := strings.CutPrefix(cmp.Or(pin.URL, pin.Source), "oci://"); ok && err == nil {
		pin.URL = strings.TrimSuffix(pin.URL, ":"+pin.Version)
		pin.Digest, err = helmchart.FindInRegistry(ctx, in.client, strings.TrimSuffix(repository, ":"+pin.Version), pin.Version)
	}
	return pin, err
}

func explainMismatch(err error) error {
	if _, wrong := errors.AsType[*blob.MismatchError](err); wrong {
		return fmt.Errorf("%w; if it changed on purpose, run `bundle lock --update`", err)
	}
	return err
}
