package discover

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/imageref"
)

// maxReference is above the length of the longest name with a tag and a digest.
const maxReference = 512

var (
	wordPattern    = regexp.MustCompile(`[A-Z]?[a-z0-9]+|[A-Z0-9]+`)
	acronymPattern = regexp.MustCompile(`([A-Z])([A-Z][a-z])`)
	versionPattern = regexp.MustCompile(`^(latest$|v\d|\d+\.\d)`)
	addressPattern = regexp.MustCompile(`^([^/]*\.[^/]*|localhost):\d+$`)
	numberPattern  = regexp.MustCompile(`^v?[\d./]+[a-z]?$`)

	// notImages are values of switches such as PULL_IMAGE=always.
	notImages = []string{
		"true", "false", "yes", "no", "on", "off", "none", "null", "auto", "default", "always", "never", "latest",
		"enabled", "disabled",
	}
	fileTypes = []string{
		".png", ".jpg", ".jpeg", ".gif", ".svg", ".ico", ".webp", ".iso", ".img", ".qcow2", ".raw",
		".tar", ".gz", ".txt", ".json", ".yaml", ".yml",
	}
	// publicRegistries also stand for their subdomains.
	publicRegistries = []string{
		"docker.io", "quay.io", "ghcr.io", "gcr.io", "pkg.dev", "nvcr.io", "ecr.aws", "azurecr.io",
		"mcr.microsoft.com", "cgr.dev", "icr.io", "ocir.io",
	}
	// registryLabels start the host names that sites and vendors give their registries.
	registryLabels = []string{"registry", "reg", "cr", "docker", "harbor", "quay", "container-registry"}
)

// words splits agentImage, AGENT_IMAGE and --agent-image alike, into lower case.
func words(name string) []string {
	all := wordPattern.FindAllString(acronymPattern.ReplaceAllString(name, "$1 $2"), -1)
	for i, word := range all {
		all[i] = strings.ToLower(word)
	}
	return all
}

func lastWord(name string) string {
	if all := words(name); len(all) > 0 {
		return all[len(all)-1]
	}
	return ""
}

// namesImage reports whether a setting's name says that its value is an image:
// agentImage and RELATED_IMAGE_AGENT do, and imagePullPolicy does not.
func namesImage(name string) bool {
	if !strings.Contains(strings.ToLower(name), "image") {
		return false
	}
	all := words(name)
	if len(all) > 2 && all[0] == "related" && all[1] == "image" {
		return true
	}
	if n := len(all); n > 1 && slices.Contains([]string{"name", "ref", "reference", "override"}, all[n-1]) {
		all = all[:n-1]
	}
	return len(all) > 0 && strings.TrimSuffix(all[len(all)-1], "s") == "image"
}

// hasVersion reports whether text ends in what could be a tag or a digest.
func hasVersion(text string) bool { return strings.Contains(path.Base(text), ":") }

// hasHost reports whether text starts with a registry, by Docker's rule.
func hasHost(text string) bool {
	first, _, ok := strings.Cut(text, "/")
	return ok && (strings.ContainsAny(first, ".:") || first == "localhost")
}

func host(ref imageref.Ref) string {
	first, _, _ := strings.Cut(ref.Repository, "/")
	return first
}

func isVersion(tag string) bool { return versionPattern.MatchString(tag) }

// isRegistry reports whether a host's name alone shows that it is a registry.
func isRegistry(host string) bool {
	label, _, _ := strings.Cut(host, ".")
	return slices.Contains(registryLabels, label) || strings.Contains(host, ".dkr.ecr.") ||
		slices.ContainsFunc(publicRegistries, func(known string) bool {
			return host == known || strings.HasSuffix(host, "."+known)
		})
}

// parse refuses what is a valid reference only by accident: an address, a number, a switch or a file.
func parse(text string) (imageref.Ref, bool) {
	if len(text) > maxReference || addressPattern.MatchString(text) || numberPattern.MatchString(text) ||
		slices.Contains(notImages, text) || slices.Contains(fileTypes, path.Ext(text)) ||
		strings.HasPrefix(text, "sha256:") {
		return imageref.Ref{}, false
	}
	// Docker takes a first part in upper case for a host, as in Prod/web:1.0.
	if first, _, ok := strings.Cut(text, "/"); ok && !hasHost(text) && first != strings.ToLower(first) {
		return imageref.Ref{}, false
	}
	ref, err := imageref.Parse(text)
	return ref, err == nil
}

// consider notes text if it may be an image. Text that no name calls an image
// needs a path and a tag or a digest, and on Docker Hub a tag like a version.
func (s *scanner) consider(at place, text string, labelled bool) bool {
	if !labelled && (!strings.Contains(text, "/") || !hasVersion(text)) {
		return false
	}
	ref, ok := parse(text)
	if !ok || !labelled && !hasHost(text) && ref.Digest == "" && !isVersion(ref.Tag) {
		return false
	}
	s.candidates = append(s.candidates, candidate{ref: ref, at: at, labelled: labelled})
	return true
}
