package kube

import "context"

// KubeletConfig returns the JSON of the configuration that a node's kubelet runs with. A node's own
// certificate does not allow it.
func (c *Client) KubeletConfig(ctx context.Context, node string) ([]byte, error) {
	var text string
	err := c.Get(ctx, NodePath(node)+"/proxy/configz", &text)
	return []byte(text), err
}
