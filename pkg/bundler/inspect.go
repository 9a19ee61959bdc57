package bundler

import (
	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/pkg/archive"
)

// Summary describes a bundle.
type Summary struct {
	Name       string        `json:"name"`
	Digest     digest.Digest `json:"digest"`
	Size       int64         `json:"size"`
	Kubeferry  string        `json:"kubeferry"`
	Kubernetes string        `json:"kubernetes,omitempty"`
	Platforms  []string      `json:"platforms"`
	Extras     []string      `json:"extras,omitempty"`
	// Signed says only that there is a signature; CheckSignature says whose.
	Signed bool `json:"signed"`
	// Release is the same for a bundle and its deltas. Base is, for a delta, the release that it builds on.
	Release   digest.Digest      `json:"release"`
	Base      digest.Digest      `json:"base,omitempty"`
	Artifacts []archive.Artifact `json:"artifacts"`
}

// Inspect summarizes a bundle without reading its blobs.
func Inspect(b *archive.Bundle) Summary {
	c := b.Contents
	return Summary{
		Name: c.Name, Digest: b.Digest(), Size: b.Size(), Signed: b.Signed(), Release: c.Digest(), Base: b.Base(),
		Kubeferry: c.Kubeferry, Kubernetes: c.Kubernetes, Platforms: c.Platforms, Artifacts: c.Artifacts(),
		Extras: c.Extras,
	}
}
