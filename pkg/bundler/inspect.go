package bundler

import (
	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/pkg/archive"
)

// Summary describes a bundle.
type Summary struct {
	Name       string             `json:"name"`
	Digest     digest.Digest      `json:"digest"`
	Size       int64              `json:"size"`
	Kubeferry  string             `json:"kubeferry"`
	Kubernetes string             `json:"kubernetes,omitempty"`
	Platforms  []string           `json:"platforms"`
	Artifacts  []archive.Artifact `json:"artifacts"`
}

// Inspect summarizes a bundle without reading its blobs.
func Inspect(b *archive.Bundle) Summary {
	c := b.Contents
	return Summary{
		Name: c.Name, Digest: b.Digest(), Size: b.Size(),
		Kubeferry: c.Kubeferry, Kubernetes: c.Kubernetes, Platforms: c.Platforms, Artifacts: c.Artifacts(),
	}
}
