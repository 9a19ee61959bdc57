package fake

import (
	"context"
	"errors"
)

// The fake has no watches, so its agents poll, as real ones do when a watch is refused.

func (apiClient) WatchNodes(context.Context, string) (<-chan struct{}, error) {
	return nil, errors.ErrUnsupported
}

func (apiClient) WatchConfigMap(context.Context, string) (<-chan struct{}, error) {
	return nil, errors.ErrUnsupported
}

func (*etcdClient) Watch(context.Context, string) (<-chan struct{}, error) {
	return nil, errors.ErrUnsupported
}

func (apiClient) WatchServingRequests(context.Context) (<-chan struct{}, error) {
	return nil, errors.ErrUnsupported
}
