// Package distro names operating systems, as in debian-13 or rhel-9.4, and knows their packages' format.
package distro

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Format is a kind of package file, and its extension.
type Format string

// The formats, which apt and dnf install.
const (
	Deb Format = "deb"
	RPM Format = "rpm"
)

var (
	usesAPT = []string{"debian", "ubuntu"}
	usesDNF = []string{"almalinux", "amzn", "centos", "fedora", "ol", "rhel", "rocky"}

	osName         = regexp.MustCompile(`^([a-z]+)-\d+(\.\d+)*$`)
	aptOSName      = regexp.MustCompile(`^(debian-\d\d|ubuntu-\d\d\.\d\d)$`)
	packageName    = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9+._-]{0,126}[A-Za-z0-9+])?$`)
	packageVersion = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9+.:~^_-]{0,127}$`)
	releaseField   = regexp.MustCompile(`(?m)^(ID|VERSION_ID)=["']?([\w.-]*)`)
)

// FormatOf returns the format of an OS's packages.
func FormatOf(os string) (Format, error) {
	match := osName.FindStringSubmatch(os)
	switch {
	case match == nil || slices.Contains(usesAPT, match[1]) && !aptOSName.MatchString(os):
		return "", fmt.Errorf("%q is not the ID and VERSION_ID of /etc/os-release, "+
			"as in debian-13, ubuntu-24.04 or rhel-9", os)
	case slices.Contains(usesAPT, match[1]):
		return Deb, nil
	case slices.Contains(usesDNF, match[1]):
		return RPM, nil
	}
	return "", fmt.Errorf("kubeferry installs packages with apt or dnf, on %s; %s is not among them",
		strings.Join(slices.Concat(usesAPT, usesDNF), ", "), match[1])
}

// Named returns the name of the OS that an os-release file describes.
func Named(osRelease string) string {
	fields := map[string]string{"ID": "linux"}
	for _, match := range releaseField.FindAllStringSubmatch(osRelease, -1) {
		fields[match[1]] = match[2]
	}
	return strings.TrimSuffix(fields["ID"]+"-"+fields["VERSION_ID"], "-")
}

// Covers reports whether packages for an OS suit a host: those for rhel-9 suit rhel-9.4.
func Covers(os, host string) bool { return host == os || strings.HasPrefix(host, os+".") }

// Architecture returns the format's word for a platform such as linux/amd64.
func (f Format) Architecture(platform string) string {
	architecture := strings.TrimPrefix(platform, "linux/")
	if f == RPM {
		return strings.NewReplacer("amd64", "x86_64", "arm64", "aarch64").Replace(architecture)
	}
	return architecture
}

// Runs reports whether a package of some architecture is for a platform.
func (f Format) Runs(architecture, platform string) bool {
	return architecture == "all" || architecture == "noarch" || architecture == f.Architecture(platform)
}

// IsPackageName admits no name that apt or dnf would take for an option, a pattern or a removal.
func IsPackageName(name string) bool { return packageName.MatchString(name) }

// IsPackageVersion admits the characters of both formats' versions.
func IsPackageVersion(version string) bool { return packageVersion.MatchString(version) }
