package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

// RotateCA moves a site folder to the next stage of replacing its CAs, or to
// opts.Stage, and rewrites the kits. The stages are: trust both, reissue, drop
// the old. Every node must take its new kit before the next stage. If a CA has
// expired, all are replaced in one step. c may name the site's own new CAs; if
// it is nil, the cluster stays as it is and the CAs are generated.
func RotateCA(ctx context.Context, c *cluster.Cluster, opts Options) (*Result, error) {
	if c != nil {
		if err := CheckAuthorities(c); err != nil {
			return nil, err
		}
	}
	f, err := openFolder(opts)
	if err != nil {
		return nil, err
	}
	defer f.close()
	current, err := f.load()
	if err != nil {
		return nil, err
	}
	stored, err := current.cluster()
	if err != nil {
		return nil, err
	}
	finished := f.stageFinished(ctx, current.Site, stored.Nodes)
	next, err := f.rotate(current, cmp.Or(c, stored), finished)
	if err != nil {
		return nil, err
	}
	repeated := next.Site.Epoch == current.Site.Epoch
	// This is the last chance to issue the current stage's kits.
	if !repeated && !current.expired() && (!finished || !f.stageKept(current.Site, stored.Nodes)) {
		if _, err := f.save(ctx, current); err != nil {
			return nil, err
		}
	}
	result, err := f.save(ctx, next)
	if err != nil {
		return nil, err
	}
	result.Repeated = repeated
	return result, nil
}

// load returns the secrets of a folder that must have some.
func (f *folder) load() (*secrets, error) {
	s, err := loadSecrets(f.Dir, f.keys)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("open the site folder: %w\nif it is lost, run `nodeinstall site recover KIT -o %s`",
			err, f.Dir)
	}
	if err != nil {
		return nil, fmt.Errorf("open the site folder: %w", err)
	}
	return s, nil
}

// rotate returns the secrets of the stage to write, and changes nothing.
func (f *folder) rotate(current *secrets, c *cluster.Cluster, finished bool) (*secrets, error) {
	s := current.clone()
	if err := s.describe(c); err != nil {
		return nil, err
	}
	stage := kit.StageNumber(s.Site.Epoch)
	switch {
	case f.Stage < 0 || f.Stage > stages:
		return nil, CARotation.noSuchStage(f.Stage)
	case s.expired() && (f.Stage == 0 || f.Stage == stages):
		return s, s.replaceExpired(c)
	case s.expired():
		return nil, s.checkExpiry(f.Dir)
	case f.Stage == 0 && finished, f.Stage == kit.StageNumber(s.Site.Epoch+1):
		return s, s.advance(c)
	case f.Stage != 0 && f.Stage != stage:
		return nil, CARotation.wrongStage(f, s.Site.Epoch)
	case stage == 1 && s.checkAuthorities(c) != nil:
		return nil, fmt.Errorf("certificates.authorities names other CAs than CA rotation stage 1 was written with, "+
			"and nodes may trust those already\nrun `%s` without "+
			"--cluster, finish this rotation, and name the other CAs in the next", CARotation.Command(f.Dir, 1))
	}
	return s, nil
}

// stageFinished reports whether every node's kit is of the site's stage. The
// folder kits is written last, so an older kit there shows an interruption. If
// a kit was moved to its node, the stage's own copy stands in for it.
func (f *folder) stageFinished(ctx context.Context, site kit.Site, nodes []cluster.Node) bool {
	if site.Epoch == 0 {
		return true
	}
	current := kitFiles(f.kitsDir())
	kept := kitFiles(f.stageDir(kit.StageNumber(site.Epoch)))
	err := parallel.Each(ctx, workers(), nodes, func(_ int, n cluster.Node) error {
		k, err := kit.Load(cmp.Or(current[n.Name], kept[n.Name]), f.keys)
		if err == nil && k.Site.Epoch != site.Epoch {
			return errors.New("the kit is of another stage")
		}
		return err
	})
	return err == nil
}

// stageKept reports whether the current stage's own folder has every node's kit.
func (f *folder) stageKept(site kit.Site, nodes []cluster.Node) bool {
	if site.Epoch == 0 {
		return true
	}
	kept := kitFiles(f.stageDir(kit.StageNumber(site.Epoch)))
	for _, n := range nodes {
		if kept[n.Name] == "" {
			return false
		}
	}
	return true
}
