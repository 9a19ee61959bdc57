package fake

import (
	"context"
	"errors"

	"github.com/kubeferry/kubeferry/internal/node/containerd"
)

// Processes finds none, as a machine has no /proc. The audit's tests bring their own.
func (r runtime) Processes(ctx context.Context, _ string) ([]containerd.Process, error) {
	return nil, r.use(ctx, func(*Machine) error { return nil })
}

func (c apiClient) KubeletConfig(ctx context.Context, _ string) ([]byte, error) {
	return nil, c.request(ctx, admin, func(*etcdServer) error { return errors.New("the kubelet has no /configz") })
}
