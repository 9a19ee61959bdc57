package bundler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/checksum"
	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/lock"
	"github.com/kubeferry/kubeferry/pkg/spec"
)

// LockOptions configure Lock.
type LockOptions struct {
	Options
	// Update lets existing pins move to what upstream has now.
	Update bool
	// Check writes nothing. It compares every pin with upstream or, if
	// Offline, only the lock with the spec.
	Check bool
}

// LockResult says how the lock changed or, with Check, how it would.
type LockResult struct {
	Path    string        `json:"path"`
	Changes []lock.Change `json:"changes"`
}

// Lock pins everything that the spec wants. With Check, a lock that is missing
// or stale is an error, and pins that differ from upstream are Changes.
func Lock(ctx context.Context, o LockOptions) (*LockResult, error) {
	p, err := openProject(o.Options)
	if err != nil {
		return nil, err
	}
	if err := p.checkFresh(); o.Check && err != nil {
		return nil, err
	}
	kept, versions := p.lock, p.lock.Versions
	if o.Update || o.Check && !o.Offline {
		kept = &lock.Lock{}
	}
	if o.Update {
		versions = nil
	}
	if o.Check { // Local files need no network to be checked.
		kept = withoutLocalFiles(kept)
	}
	next, err := p.pin(ctx, kept, versions, o.Check)
	if next != nil && len(next.Addons) == len(p.spec.Addons) { // Otherwise, what the spec wants is not all known.
		p.warnOfUnmatchedMirrors(next)
	}
	if err != nil {
		return nil, err
	}
	result := &LockResult{Path: p.lockPath, Changes: lock.Diff(p.lock, next)}
	if o.Check {
		return result, nil
	}
	text, err := next.Marshal()
	if err != nil {
		return nil, err
	}
	return result, atomicfile.Write(p.lockPath, text, 0o644)
}

func withoutLocalFiles(l *lock.Lock) *lock.Lock {
	rest := *l
	rest.Files = slices.DeleteFunc(slices.Clone(l.Files), func(f lock.File) bool { return !spec.IsURL(f.Source) })
	rest.Packages = withoutLocalPackages(l.Packages)
	return &rest
}

// pin makes a lock, asking upstream for what kept does not have.
func (p *project) pin(
	ctx context.Context, kept *lock.Lock, versions map[string]string, check bool,
) (*lock.Lock, error) {
	addons, addonErr := p.renderAddons(ctx, kept, false)
	w, err := expand(p.spec, versions, addons)
	if err != nil {
		return nil, errors.Join(addonErr, err)
	}
	confirmed, guessErr := p.confirmGuesses(ctx, w, kept, check)
	if guessErr == nil {
		p.warnOfLackingImages(w)
	}
	next := &lock.Lock{Spec: p.spec.Digest(), Versions: w.versions, Images: make([]lock.Image, len(w.images))}
	imageErr := parallel.Each(ctx, fetch.Parallel, w.images, func(i int, image wantedImage) error {
		pinned, err := p.pinImage(ctx, image, cmp.Or(confirmed[image.Name()], kept.Image(image.Name())), check)
		next.Images[i] = lock.Image{Name: image.Name(), Digest: pinned}
		return err
	})
	sums := make([]string, len(w.files))
	fileErr := parallel.Each(ctx, fetch.Parallel, w.files, func(i int, f wantedFile) (err error) {
		sums[i], err = p.pinFile(ctx, f, kept.File(f.Name, f.origin, f.platform), check)
		if err != nil {
			return fmt.Errorf("%s: %w", f, err)
		}
		return nil
	})
	for i, f := range w.files {
		if f.platform == p.spec.Platforms[0] {
			next.Files = append(next.Files, lock.File{Name: f.Name, Version: f.version, Source: f.origin, SHA256: map[string]string{}})
		}
		next.Files[len(next.Files)-1].SHA256[f.platform] = sums[i]
	}
	slices.SortFunc(next.Images, func(a, b lock.Image) int { return cmp.Compare(a.Name, b.Name) })
	next.Images = slices.Compact(next.Images) // One image may be two components.
	for _, a := range w.addons {
		next.Addons = append(next.Addons, a.pin)
	}
	errs := []error{addonErr, guessErr, imageErr, fileErr}
	for _, want := range p.spec.Packages {
		sets, err := p.pinPackages(ctx, want, kept, upstreamPackages{p})
		next.Packages = append(next.Packages, sets...)
		errs = append(errs, err)
	}
	return next, cmp.Or(context.Cause(ctx), errors.Join(errs...))
}

func (p *project) pinImage(
	ctx context.Context, image wantedImage, kept digest.Digest, check bool,
) (digest.Digest, error) {
	if kept != "" && (image.Digest == "" || image.Digest == kept) {
		return kept, nil
	}
	if locked := p.lock.Image(image.Name()); check && locked != "" { // A pin that still holds costs no pull.
		same, err := p.client.Names(ctx, image.Repository, image.Version(), locked)
		if err != nil {
			return "", fmt.Errorf("image %s: %w", image.Name(), err)
		}
		if same {
			return locked, nil
		}
	}
	if image.Digest == "" {
		manifest, err := p.client.Manifest(ctx, image.Repository, image.Tag)
		if err == nil {
			image.Digest, err = p.cache.PutBytes(manifest)
		}
		if err != nil {
			return "", fmt.Errorf("image %s: %w", image.Name(), err)
		}
	}
	// An image that no node could use is better refused now than at the build.
	_, err := p.describeImage(ctx, image)
	return image.Digest, err
}

func (p *project) pinFile(ctx context.Context, f wantedFile, kept string, check bool) (string, error) {
	switch {
	case check && f.Path != "": // What counts is the file that a build would read.
		return p.localSum(ctx, f)
	case f.SHA256 != "":
		return f.SHA256, nil
	case kept != "":
		return kept, nil
	case f.ChecksumURL != "":
		return p.publishedSum(ctx, f)
	case f.Path != "":
		return p.localSum(ctx, f)
	}
	p.ui.Linef("%s has no published checksum, so it is pinned as downloaded now", f)
	body, err := p.client.Get(ctx, f.URL, 0, -1)
	if err != nil {
		return "", err
	}
	defer body.Close()
	d, _, err := p.cache.Put(func(w io.Writer) error {
		_, err := blob.Copy(ctx, w, body)
		return err
	})
	if err != nil {
		return "", err
	}
	return d.Encoded(), nil
}

func (p *project) localSum(ctx context.Context, f wantedFile) (string, error) {
	d, err := blob.SumFile(ctx, p.local(f.Path))
	if err != nil {
		return "", err
	}
	return d.Encoded(), nil
}

func (p *project) publishedSum(ctx context.Context, f wantedFile) (sum string, err error) {
	body, err := p.client.Get(ctx, f.ChecksumURL, 0, -1)
	if err != nil {
		return "", err
	}
	name := f.Path
	if u, err := url.Parse(f.URL); err == nil && f.URL != "" {
		name = u.Path
	}
	text, err := fetch.ReadAll(body, checksum.MaxSize)
	if err == nil {
		sum, err = checksum.Find(text, path.Base(name))
	}
	if err != nil {
		return "", fmt.Errorf("read %s: %w", fetch.Redact(f.ChecksumURL), err)
	}
	return sum, nil
}
