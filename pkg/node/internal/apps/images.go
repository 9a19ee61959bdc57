package apps

import (
	"context"
	"io"
	"maps"
	"slices"

	"github.com/kubeferry/kubeferry/internal/node/containerd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/internal/ocitar"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// ImportStep has containerd hold those of the node's images that keep accepts.
func ImportStep(s *session.Session, name string, keep func(bundles.Image) bool) step.Step {
	keepsLayers := config.KeepsLayers(s.Node().Cluster)
	var images []containerd.Image
	for _, image := range s.Bundles.Images(s.State.InUse()) {
		if keep(image) {
			image.KeepLayers = keepsLayers
			images = append(images, image.Image)
		}
	}
	i := &importer{s: s, images: images}
	return step.Step{Name: name, Phase: "images", Check: i.check, Apply: i.apply}
}

type importer struct {
	s               *session.Session
	images, lacking []containerd.Image
}

func (i *importer) check(ctx context.Context) (changes []step.Change) {
	i.lacking = nil
	for n, fault := range i.s.Host.Runtime.Lacks(ctx, i.images) {
		if fault != nil {
			i.lacking = append(i.lacking, i.images[n])
			changes = append(changes, step.ChangeOf(fault))
		}
	}
	return changes
}

// send gives containerd the images that it lacks.
func (i *importer) send(ctx context.Context) error {
	var size int64
	for _, b := range containerd.BlobsOf(i.lacking) {
		size += b.Size
	}
	meter := i.s.Out.Meter("images", size)
	defer meter.Close()
	open := func(_ context.Context, b ocitar.Blob) (io.ReadCloser, error) {
		content, err := i.s.Bundles.Store.Open(b.Digest, b.Size)
		if err != nil {
			return nil, err
		}
		return struct {
			io.Reader
			io.Closer
		}{io.TeeReader(content, meter), content}, nil
	}
	return i.s.Host.Runtime.Import(ctx, bundles.Platform, i.lacking, open)
}

func (i *importer) apply(ctx context.Context) error {
	s := i.s
	if s.Host.Runtime.Ready(ctx) != nil { // The host may still be booting.
		up := readiness.Watching(s, step.Wait{For: "containerd", Probe: s.Host.Runtime.Ready}, config.Containerd)
		if err := s.Run.Until(ctx, up); err != nil || len(i.check(ctx)) == 0 {
			return err
		}
	}
	if err := i.send(ctx); err != nil {
		return err
	}
	return s.Run.Until(ctx, step.Wait{
		For:   "containerd to show the kubelet its images",
		Probe: func(ctx context.Context) error { return step.Err(i.check(ctx)) },
	})
}

// Unreadable lists the applications whose descriptions the node has lost.
func Unreadable(s *session.Session) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.State.Apps)), func(name string) bool {
		return s.Bundles.Get(s.State.Apps[name]) != nil
	})
}

// Tidy lets go of the images and blobs of bundles that the node no longer keeps.
func Tidy(ctx context.Context, s *session.Session) error {
	if len(Unreadable(s)) > 0 { // Nothing says which are theirs.
		return nil
	}
	pinned := s.Bundles.ImageIDs(s.State.Kept())
	for _, id := range s.State.Pinned {
		if slices.Contains(pinned, id) {
			continue
		}
		if err := s.Host.Runtime.Unpin(ctx, id); err != nil {
			return err
		}
	}
	s.State.Pinned = pinned
	if err := s.Save(); err != nil {
		return err
	}
	return s.Bundles.Prune(s.State.Stored())
}
