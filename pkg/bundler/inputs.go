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

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/addon/objects"
	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/bundler/helmchart"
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
	pin, known := in.known(pin)
	if !known && in.frozen {
		return nil, fmt.Errorf("%s does not pin it; run `bundle lock`", in.lockPath)
	}
	address := cmp.Or(pin.URL, source)
	var err error
	if !known && chart != nil {
		if address, err = in.locate(ctx, &pin, chart); err != nil {
			return nil, err
		}
	}
	data, err := in.load(ctx, pin.Digest, limit, func() (io.ReadCloser, error) {
		switch {
		case chart == nil:
			return in.client.Get(ctx, address, 0, -1)
		case known && chart.InRepository():
			return in.openPinnedChart(ctx, pin)
		}
		return helmchart.Open(ctx, in.client, source, address, pin.Digest)
	})
	if mismatch, wrong := errors.AsType[*blob.MismatchError](err); wrong && !known {
		return nil, in.explainWrongDigest(address, mismatch)
	}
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

// known completes a pin from this run or from the lock.
func (in *inputs) known(pin lock.Download) (lock.Download, bool) {
	for _, known := range slices.Concat(in.used, in.kept) {
		if known.Source == pin.Source && known.Version == pin.Version {
			return known, true
		}
	}
	return pin, false
}

// locate completes a chart's pin as far as upstream's indexes can, and returns where the chart is.
func (in *inputs) locate(ctx context.Context, pin *lock.Download, chart *spec.Chart) (address string, err error) {
	address = pin.Source
	switch {
	case chart.InRegistry():
		pin.Digest, err = helmchart.FindInRegistry(ctx, in.client, pin.Source, pin.Version)
	case chart.InRepository():
		address, pin.Digest, err = helmchart.FindInRepository(ctx, in.client, pin.Source, pin.Version)
		if helmchart.Lockable(in.client, pin.Source, address) {
			pin.URL = address
		}
	}
	return address, err
}

// load reads a download, through the cache if its digest is known.
func (in *inputs) load(
	ctx context.Context, d digest.Digest, limit int64, open func() (io.ReadCloser, error),
) (_ []byte, err error) {
	var body io.ReadCloser
	if d == "" {
		body, err = open()
	} else {
		body, err = in.cache.Through(ctx, d, blob.UnknownSize, open)
	}
	if err != nil {
		return nil, err
	}
	return fetch.ReadAll(body, limit)
}

// openPinnedChart asks the repository's index again if the lock's URL does not serve.
// Upstream and each mirror may keep a chart at another address; the digest holds for all.
func (in *inputs) openPinnedChart(ctx context.Context, pin lock.Download) (io.ReadCloser, error) {
	var pinnedErr error
	if pin.URL != "" {
		body, err := helmchart.Open(ctx, in.client, pin.Source, pin.URL, pin.Digest)
		if err == nil {
			return body, nil
		}
		pinnedErr = err
	}
	address, _, err := helmchart.FindInRepository(ctx, in.client, pin.Source, pin.Version)
	if err != nil || address == pin.URL {
		return nil, cmp.Or(pinnedErr, err)
	}
	return helmchart.Open(ctx, in.client, pin.Source, address, pin.Digest)
}

// explainWrongDigest is for a digest that upstream has just given, so that updating the lock would not help.
func (in *inputs) explainWrongDigest(address string, mismatch *blob.MismatchError) error {
	if strings.HasPrefix(address, "oci://") {
		return fmt.Errorf("%w; the registry's copy is damaged, so ask its owner to push the chart again", mismatch)
	}
	return fmt.Errorf("%s has the digest %s, but the repository's index gives %s\n"+
		"ask its owner to rebuild the index or, if you trust the file, set the chart's ref to %s",
		fetch.Redact(in.client.Mirrored(address)), mismatch.Got, mismatch.Want, fetch.Redact(address))
}

func explainMismatch(err error) error {
	if _, wrong := errors.AsType[*blob.MismatchError](err); wrong {
		return fmt.Errorf("%w; if it changed on purpose, run `bundle lock --update`", err)
	}
	return err
}
