package site

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

// tidy removes or encrypts the keys that earlier runs left in the folder.
func (w *writer) tidy(ctx context.Context) error {
	// The top level may be shared with other programs' files, so only ours are swept.
	for _, name := range []string{secretsFile, kubeconfigFile, kubeconfigFile + ".age", caFile} {
		atomicfile.Sweep(find(w.Dir, name))
	}
	if err := removeOtherKits(w.kitsDir(), w.cluster.Nodes); err != nil {
		return err
	}
	for stage := 1; stage <= stages; stage++ {
		if err := w.tidyStage(ctx, stage); err != nil {
			return err
		}
	}
	for epoch := 1; epoch <= w.secrets.Site.KeyEpoch; epoch++ {
		if err := w.tidyKits(ctx, w.keyStageDir(epoch)); err != nil {
			return err
		}
	}
	return nil
}

// tidyStage looks after one stage's kits. They outlive the start of the next
// rotation, since a node that missed stage 3 needs it before it can take stage 1.
func (w *writer) tidyStage(ctx context.Context, stage int) error {
	dir := w.stageDir(stage)
	if w.secrets.Site.Rotation == kit.ReplacedExpired && stage != stages {
		return removeOtherKits(dir, nil) // They would lead a node to CAs that are gone.
	}
	return w.tidyKits(ctx, dir)
}

func (w *writer) tidyKits(ctx context.Context, dir string) error {
	if err := removeOtherKits(dir, w.cluster.Nodes); err != nil {
		return err
	}
	if !w.secrets.encrypted {
		return nil
	}
	paths := slices.Collect(maps.Values(kitFiles(dir)))
	return parallel.Each(ctx, workers(), paths, func(_ int, path string) error { return w.encrypt(path) })
}

// encrypt encrypts a file that is still plain.
func (w *writer) encrypt(path string) error {
	if isSealed(path) {
		return nil
	}
	plain, err := os.Open(path)
	if err != nil {
		return err
	}
	defer plain.Close()
	fill := func(out io.Writer) error {
		_, err := io.Copy(out, plain)
		return err
	}
	return w.write(fill, path)
}

// removeOtherKits leaves one kit for each node. Those of nodes that left the
// cluster file hold live keys, and so do the leftovers of a killed run.
func removeOtherKits(dir string, nodes []cluster.Node) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	existing := kitFiles(dir)
	keep := map[string]bool{}
	for _, n := range nodes {
		keep[existing[n.Name]] = true
	}
	for _, e := range entries {
		name := strings.ToLower(e.Name())
		path := filepath.Join(dir, e.Name())
		ours := strings.HasSuffix(name, ".kit") || atomicfile.IsTemporary(name)
		if !ours || keep[path] {
			continue
		}
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return nil
}
