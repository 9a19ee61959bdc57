package kustomize

import (
	"iter"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/kubeferry/kubeferry/internal/fetch"
)

const cloneAdvice = "clone it and give the folder's path, or give the URL of a single manifest"

// yamlReferences yields each field that names a YAML or JSON file, other than a resource or a plugin.
//
//nolint:staticcheck // Kustomize still follows its deprecated fields.
func yamlReferences(k *types.Kustomization) iter.Seq2[string, *string] {
	return func(yield func(string, *string) bool) {
		more := true
		visit := func(field string, ref *string) {
			more = more && (*ref == "" || yield(field, ref))
		}
		for i := range k.Crds {
			visit("crds", &k.Crds[i])
		}
		for i := range k.Configurations {
			visit("configurations", &k.Configurations[i])
		}
		for i := range k.Patches {
			visit("patches", &k.Patches[i].Path)
		}
		for i := range k.PatchesJson6902 {
			visit("patchesJson6902", &k.PatchesJson6902[i].Path)
		}
		for i, patch := range k.PatchesStrategicMerge {
			if !isInline(string(patch)) {
				visit("patchesStrategicMerge", (*string)(&k.PatchesStrategicMerge[i]))
			}
		}
		for i := range k.Replacements {
			visit("replacements", &k.Replacements[i].Path)
		}
	}
}

// isInline tells text from a file's name as kustomize does, in fields that take either.
func isInline(entry string) bool {
	_, err := parseResources([]byte(entry))
	return err == nil
}

// isURL is kustomize's own test for what it would fetch.
func isURL(ref string) bool {
	u, err := url.Parse(ref)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https")
}

func hasManifestExtension(ref string) bool {
	name, _, _ := strings.Cut(ref, "?")
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}

var (
	gitAddress = regexp.MustCompile(`(?i)^(git::|(ssh|git|file)://|github\.com[/:]|[a-z][a-z0-9-]*@)`)
	gitPath    = regexp.MustCompile(`\.git(/|$)|/_git/|.//`)
)

// isRepository reports whether a resource is written like a git remote. Kustomize
// tries a URL as a file first, so one that may be a file is not counted.
func isRepository(root, ref string) bool {
	if !isURL(ref) {
		_, err := os.Stat(localPath(root, ref))
		return err != nil && gitAddress.MatchString(ref)
	}
	u, _ := url.Parse(ref)
	if hasManifestExtension(ref) || strings.HasSuffix(u.Path, "/raw") {
		return false
	}
	isGitHubPage := strings.EqualFold(u.Host, "github.com") && !strings.Contains(u.Path, "/releases/")
	return isGitHubPage || gitPath.MatchString(u.Path) || u.Query().Has("ref")
}

func isFolder(root, ref string) bool {
	info, err := os.Stat(localPath(root, ref))
	return !isURL(ref) && err == nil && info.IsDir()
}

func localPath(root, ref string) string {
	if filepath.IsAbs(ref) {
		return ref
	}
	return filepath.Join(root, ref)
}

// plainlyLocal keeps kustomize from cloning a path that looks like a remote, such as app@v2/base.
func plainlyLocal(ref string) string {
	if filepath.IsAbs(ref) {
		return ref
	}
	return "./" + ref
}

// redact drops the password and query of a reference that is a URL.
func redact(ref string) string {
	if strings.Contains(ref, "://") {
		return fetch.Redact(strings.TrimPrefix(ref, "git::"))
	}
	return ref
}
