package archive

import (
	"fmt"
	"slices"

	"github.com/kubeferry/kubeferry/internal/distro"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// Package is a deb or an rpm, for the hosts of one OS and platform.
type Package struct {
	Name         string         `json:"name"`
	Version      string         `json:"version"`
	Architecture string         `json:"architecture"`
	OS           string         `json:"os"`
	Platform     string         `json:"platform"`
	Roles        []cluster.Role `json:"roles"`
	// Dependency is true if a host installs it only where another package needs it.
	Dependency bool   `json:"dependency,omitempty"`
	Source     string `json:"source"`
	// File has the bytes that upstream publishes.
	File Blob `json:"file"`
}

// Systems lists the operating systems that the contents have packages for.
func (c *Contents) Systems() []string {
	var systems []string
	for _, p := range c.Packages {
		systems = append(systems, p.OS)
	}
	slices.Sort(systems)
	return slices.Compact(systems)
}

// ForOS returns the contents without the packages that do not suit a host's OS, such as rhel-9.4.
func (c *Contents) ForOS(host string) *Contents {
	part := *c
	part.Packages = slices.DeleteFunc(slices.Clone(c.Packages), func(p Package) bool { return !distro.Covers(p.OS, host) })
	return &part
}

func (p Package) artifact() Artifact {
	return Artifact{
		Kind: "package", Name: p.OS + "/" + p.Name, Version: p.Version, Digest: p.File.Digest,
		Platform: p.Platform, Roles: p.Roles,
	}
}

func (p Package) validate() error {
	format, err := distro.FormatOf(p.OS)
	if err != nil {
		return fmt.Errorf("package %q: %w", p.Name, err)
	}
	if !distro.IsPackageName(p.Name) || !distro.IsPackageVersion(p.Version) || !format.Runs(p.Architecture, p.Platform) {
		return fmt.Errorf("package %q is malformed", p.Name)
	}
	return nil
}
