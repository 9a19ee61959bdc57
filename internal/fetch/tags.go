package fetch

import (
	"context"
	"fmt"

	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Tags lists a repository's tags, from all pages.
func (c *Client) Tags(ctx context.Context, repo string) ([]string, error) {
	r, err := c.repository(ctx, repo)
	if err != nil {
		return nil, err
	}
	tags, err := remote.List(r.name, remote.WithContext(ctx), remote.WithTransport(r.client.Transport))
	if err != nil {
		return nil, c.Explain(r.registry, fmt.Errorf("list tags: %w", explain(err)))
	}
	return tags, nil
}
