package site

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// CheckBundle lists the reasons why a bundle could not install a cluster whose
// nodes have the given platforms. A node's kubernetes.io/arch label adds one. With
// none, it takes the bundle's. c may be nil, to check the bundle alone.
func CheckBundle(c *cluster.Cluster, b *archive.Bundle, platforms ...string) []string {
	c = cmp.Or(c, &cluster.Cluster{})
	problems := checkSignature(c, b)
	for _, platform := range platformsOf(c, b, platforms) {
		if err := b.Contents.Complete(platform, cluster.Roles()...); err != nil {
			problems = append(problems, err.Error())
		}
	}
	if b.Base() != "" {
		problems = append(problems, fmt.Sprintf("bundle %s is a delta: it can upgrade nodes that have its base, but not install new ones", b.Contents.Name))
	}
	if c.Network.Plugin == "none" && len(b.Contents.Addons) == 0 {
		problems = append(problems, fmt.Sprintf("network.plugin is none, and bundle %s has no add-on to provide a pod network", b.Contents.Name))
	}
	return problems
}

// CheckApplication is CheckBundle for an application-only bundle.
func CheckApplication(c *cluster.Cluster, b *archive.Bundle, platforms ...string) []string {
	c = cmp.Or(c, &cluster.Cluster{})
	problems := checkSignature(c, b)
	for _, platform := range platformsOf(c, b, platforms) {
		if !slices.Contains(b.Contents.Platforms, platform) {
			problems = append(problems, fmt.Sprintf(
				"bundle %s is not for %s; add it to platforms in bundle.yaml and build again", b.Contents.Name, platform))
		}
	}
	return problems
}

func checkSignature(c *cluster.Cluster, b *archive.Bundle) []string {
	if len(c.Trust.Keys) == 0 {
		return nil
	}
	if err := b.CheckSignature(c.Trust.Keys...); err != nil {
		return []string{err.Error()}
	}
	return nil
}

func platformsOf(c *cluster.Cluster, b *archive.Bundle, platforms []string) []string {
	for _, n := range c.Nodes {
		if arch := n.Labels["kubernetes.io/arch"]; arch != "" && !slices.Contains(platforms, "linux/"+arch) {
			platforms = append(slices.Clip(platforms), "linux/"+arch)
		}
	}
	if len(platforms) == 0 {
		return b.Contents.Platforms
	}
	return platforms
}
