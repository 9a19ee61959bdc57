package kube

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const watchLife = 5 * time.Minute

// WatchConfigMap returns a channel that is closed when one in kube-system changes, or the watch ends.
func (c *Client) WatchConfigMap(ctx context.Context, name string) (<-chan struct{}, error) {
	return c.watch(ctx, configMaps, url.Values{"fieldSelector": {"metadata.name=" + name}})
}

// WatchNodes is the same for the nodes that a label selector matches.
func (c *Client) WatchNodes(ctx context.Context, selector string) (<-chan struct{}, error) {
	return c.watch(ctx, "/api/v1/nodes", url.Values{"labelSelector": {selector}})
}

func (c *Client) watch(ctx context.Context, collection string, query url.Values) (<-chan struct{}, error) {
	var list struct{ Metadata metav1.ListMeta }
	if err := c.Get(ctx, collection+"?"+query.Encode(), &list); err != nil {
		return nil, err
	}
	query.Set("watch", "true")
	query.Set("resourceVersion", list.Metadata.ResourceVersion)
	// A site's balancer may keep the connection open after the server behind it has died.
	ctx, cancel := context.WithTimeout(ctx, watchLife)
	impatience := time.AfterFunc(c.http.Timeout, cancel)
	events, err := c.stream(ctx, collection+"?"+query.Encode())
	impatience.Stop()
	if err != nil {
		cancel()
		return nil, err
	}
	changed := make(chan struct{})
	go func() {
		defer close(changed)
		defer cancel()
		_, _ = events.Read(make([]byte, 1)) // Any event will do, as the caller reads the objects anew.
		_ = events.Close()
	}()
	return changed, nil
}

// stream goes round the client, whose timeout would end it.
func (c *Client) stream(ctx context.Context, uri string) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.rest.Get().RequestURI(uri).URL().String(), nil)
	if err != nil {
		return nil, err
	}
	resp, err := c.http.Transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		_ = resp.Body.Close()
		return nil, fmt.Errorf("watch %s: %s", uri, resp.Status)
	}
	return resp.Body, nil
}
