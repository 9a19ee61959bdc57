package lab

import (
	"context"
	"strings"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/test/lab/internal/cache"
	"github.com/kubeferry/kubeferry/test/lab/internal/parts"
	"github.com/kubeferry/kubeferry/test/lab/internal/publish"
)

// PublishExtras serves the images of some of the catalog's extras, for this machine's architecture.
// It builds each on first use, and returns the line that adds them to a spec.
func (u *Upstream) PublishExtras(ctx context.Context, names ...string) (line string, err error) {
	if len(names) == 0 {
		return "", nil
	}
	extras, err := stockExtras(ctx, u.stock.cache, names)
	if err != nil {
		return "", err
	}
	return "extras: [" + strings.Join(names, ", ") + "]\n", u.registry.push(ctx, extras.images)
}

func stockExtras(ctx context.Context, c *cache.Cache, names []string) (*stock, error) {
	images, err := catalog.ExtraImages(names...)
	if err != nil {
		return nil, err
	}
	s := newStock(c, parts.Native)
	root, err := parts.ImageRoot(ctx, c, s.arch)
	if err != nil {
		return nil, err
	}
	base, err := publish.SplitBase(root)
	if err != nil {
		return nil, err
	}
	for _, image := range images {
		dir, err := parts.Extra(ctx, c, s.arch, image)
		if err != nil {
			return nil, err
		}
		if err := s.add(ctx, nil, publish.ExtraImage(base, dir, image)); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// CanQueue reports whether hosts on this machine's kernel can run the extra network-policies.
// It loads the modules that they need, since a container cannot.
func CanQueue(ctx context.Context) bool {
	h := host.Local()
	defer h.Close()
	for module, option := range host.QueueModules() {
		if h.HasModule(module) || h.IsBuiltIn(option) {
			continue
		}
		if _, err := h.Run(ctx, "modprobe", module); err != nil || !h.HasModule(module) {
			return false
		}
	}
	return true
}
