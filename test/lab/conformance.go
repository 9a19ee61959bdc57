package lab

import (
	"context"

	"github.com/kubeferry/kubeferry/test/lab/internal/parts"
	"github.com/kubeferry/kubeferry/test/lab/internal/publish"
)

// PublishConformance serves upstream's conformance tests for DefaultKubernetes, and stand-ins for
// the images that they run. It builds them on first use.
func (u *Upstream) PublishConformance(ctx context.Context) (err error) {
	s := newStock(u.stock.cache, parts.Native)
	var from publish.ConformancePrograms
	if from.Tests, err = parts.Conformance(ctx, s.cache, s.arch, DefaultKubernetes); err != nil {
		return err
	}
	if from.Kubernetes, err = parts.Kubernetes(ctx, s.cache, s.arch, DefaultKubernetes); err != nil {
		return err
	}
	if from.Etcd, err = parts.Etcd(ctx, s.cache, s.arch, parts.EtcdVersion); err != nil {
		return err
	}
	debian, err := parts.ToolboxRoot(ctx, s.cache, s.arch)
	if err != nil {
		return err
	}
	busybox, err := parts.BusyboxRoot(ctx, s.cache)
	if err != nil {
		return err
	}
	toolbox, err := publish.Toolbox(debian, busybox)
	if err != nil {
		return err
	}
	if err := s.add(ctx, nil, publish.ConformanceImages(toolbox, from, DefaultKubernetes)...); err != nil {
		return err
	}
	return u.registry.push(ctx, s.images)
}
