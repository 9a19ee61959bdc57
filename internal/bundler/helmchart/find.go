package helmchart

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"go.yaml.in/yaml/v3"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/fetch"
)

const layerType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"

// SameVersion compares chart versions, which some write with a "v".
func SameVersion(a, b string) bool { return strings.TrimPrefix(a, "v") == strings.TrimPrefix(b, "v") }

// splitOCI cuts oci://REPOSITORY[:TAG][@DIGEST] into the repository and the digest, or else the tag.
func splitOCI(address string) (repository, tagOrDigest string) {
	name, pinned, _ := strings.Cut(strings.TrimPrefix(address, "oci://"), "@")
	folder, last := path.Split(name)
	last, tag, _ := strings.Cut(last, ":")
	return folder + last, cmp.Or(pinned, tag)
}

func inRegistry(address string) bool { return strings.HasPrefix(address, "oci://") }

// FindInRegistry returns the digest of the blob that holds a chart's .tgz.
func FindInRegistry(ctx context.Context, client *fetch.Client, repository, version string) (digest.Digest, error) {
	repository, tag := splitOCI(repository)
	tag = strings.ReplaceAll(cmp.Or(tag, version), "+", "_") // A tag cannot hold a plus.
	data, err := client.WithKeychain(keychain).Manifest(ctx, repository, tag)
	if err != nil {
		return "", err
	}
	var m ocispec.Manifest
	if err := json.Unmarshal(data, &m); err != nil {
		return "", fmt.Errorf("read its manifest: %w", err)
	}
	for _, layer := range m.Layers {
		if layer.MediaType == layerType && blob.Valid(layer.Digest) {
			return layer.Digest, nil
		}
	}
	return "", errors.New("it is not a Helm chart")
}

type indexEntry struct {
	Version string   `yaml:"version"`
	URLs    []string `yaml:"urls"`
	Digest  string   `yaml:"digest"`
}

// FindInRepository looks up REPOSITORY/NAME. It returns the URL of the chart's
// .tgz or its oci:// repository, and its digest if that is published.
func FindInRepository(ctx context.Context, client *fetch.Client, ref, version string) (string, digest.Digest, error) {
	index, name, entries, err := listChart(ctx, client, ref)
	if err != nil {
		return "", "", err
	}
	var has []string
	for _, e := range entries {
		if !SameVersion(e.Version, version) || len(e.URLs) == 0 {
			has = append(has, e.Version)
			continue
		}
		address, err := follow(client, index, e.URLs[0])
		if err != nil {
			return "", "", err
		}
		if inRegistry(address) {
			repository, _ := splitOCI(address)
			d, err := FindInRegistry(ctx, client, address, e.Version)
			return "oci://" + repository, d, err
		}
		if d := blob.FromHex(strings.TrimPrefix(e.Digest, "sha256:")); blob.Valid(d) {
			return address, d, nil
		}
		return address, "", nil
	}
	return "", "", fmt.Errorf("%s has no version %s of %s; it starts with %s",
		index, version, name, strings.Join(has[:min(len(has), 5)], ", "))
}

// follow resolves a link of an index. A mirror may have rewritten it to lead
// to itself, and then it gets upstream's name back.
func follow(client *fetch.Client, index *url.URL, link string) (string, error) {
	target, err := url.Parse(link)
	if err != nil {
		return "", fmt.Errorf("%s gives a malformed URL for it", fetch.Redact(index.String()))
	}
	base, _ := path.Split(index.String())
	if mirror, err := url.Parse(client.Mirrored(base)); err == nil && client.Mirrored(base) != base {
		if rest, found := fetch.CutURL(mirror.ResolveReference(target).String(), mirror.String()); found {
			return strings.TrimSuffix(base, "/") + rest, nil
		}
	}
	return index.ResolveReference(target).String(), nil
}

// Lockable reports whether a lock may hold what FindInRepository found for a ref.
// It may not name a mirror, nor hold a login or a query, which may be a token.
func Lockable(client *fetch.Client, ref, address string) bool {
	home, homeErr := url.Parse(ref)
	u, err := url.Parse(address)
	if homeErr != nil || err != nil {
		return false
	}
	return u.User == nil && u.RawQuery == "" && (fetch.SameOrigin(home, u) || !client.OnMirror(u))
}

// Open streams a file of the chart that ref names, with Helm's logins. An oci:// address needs the digest.
func Open(ctx context.Context, client *fetch.Client, ref, address string, d digest.Digest) (io.ReadCloser, error) {
	if inRegistry(address) {
		repository, _ := splitOCI(address)
		return client.WithKeychain(keychain).Blob(ctx, repository, d)
	}
	login, err := webLogin(client, ref, address)
	if err != nil {
		return nil, err
	}
	body, err := client.GetWith(ctx, address, login)
	return body, explainDenial(client, ref, address, err)
}

// ResolveRange returns the newest version that meets a constraint, as Helm does for a chart's dependency.
// The ref is REPOSITORY_URL/NAME or oci://REPOSITORY.
func ResolveRange(ctx context.Context, client *fetch.Client, ref, constraint string) (version string, err error) {
	constraint = cmp.Or(constraint, "*")
	wanted, err := semver.NewConstraint(constraint)
	if err != nil {
		return "", fmt.Errorf("%q is not a version or a range of versions, such as 1.2.3 or ^1.2", constraint)
	}
	versions, err := listVersions(ctx, client, ref)
	if err != nil {
		return "", err
	}
	if len(versions) == 0 {
		return "", fmt.Errorf("%s has no versions; check the chart's name", fetch.Redact(ref))
	}
	// Versions that differ only after a plus are equally new, so their text breaks the tie.
	slices.SortFunc(versions, func(a, b *semver.Version) int {
		return cmp.Or(b.Compare(a), cmp.Compare(b.Original(), a.Original()))
	})
	i := slices.IndexFunc(versions, func(v *semver.Version) bool { return v.Original() == constraint })
	if i < 0 {
		i = slices.IndexFunc(versions, wanted.Check)
	}
	if i < 0 {
		return "", fmt.Errorf("%s has no version that meets %q; its newest is %s",
			fetch.Redact(ref), constraint, versions[0].Original())
	}
	return versions[i].Original(), nil
}

func listVersions(ctx context.Context, client *fetch.Client, ref string) ([]*semver.Version, error) {
	var versions []*semver.Version
	if repository, ok := strings.CutPrefix(ref, "oci://"); ok {
		tags, err := client.WithKeychain(keychain).Tags(ctx, repository)
		for _, tag := range tags {
			// Strictly, as Helm does, so that a tag such as 20240101 is no version.
			if v, err := semver.StrictNewVersion(strings.ReplaceAll(tag, "_", "+")); err == nil {
				versions = append(versions, v)
			}
		}
		return versions, err
	}
	_, _, entries, err := listChart(ctx, client, ref)
	for _, e := range entries {
		if v, err := semver.NewVersion(e.Version); err == nil && len(e.URLs) > 0 {
			versions = append(versions, v)
		}
	}
	return versions, err
}

// RepositoryURL returns the URL that `helm repo add` stored for "@name", "alias:name" or a bare name.
func RepositoryURL(alias string) (string, error) {
	name := strings.TrimPrefix(strings.TrimPrefix(alias, "@"), "alias:")
	repositories, err := readRepositories()
	if err != nil {
		return "", err
	}
	for _, r := range repositories {
		if r.Name == name {
			return strings.TrimRight(fetch.Redact(r.URL), "/"), nil // The URL reaches the lock, so it has no login.
		}
	}
	return "", fmt.Errorf("%s has no repository named %s; run `helm repo add %[2]s URL`", repositoriesFile(), name)
}

// listChart returns the index's URL, the chart's name and its versions, for REPOSITORY/NAME.
func listChart(ctx context.Context, client *fetch.Client, ref string) (*url.URL, string, []indexEntry, error) {
	base, name := path.Split(ref)
	index, err := url.Parse(base + "index.yaml")
	if err != nil || index.Host == "" {
		return nil, "", nil, errors.New("it names no chart; write the repository's URL, then /NAME")
	}
	body, err := Open(ctx, client, ref, index.String(), "")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, "", nil, err
	}
	var entries []indexEntry
	if err == nil {
		entries, err = readIndex(body, fetch.Redact(client.Mirrored(index.String())), name)
	}
	if err != nil {
		return nil, "", nil, fmt.Errorf("%w; a chart's ref is its repository's URL, then /NAME", err)
	}
	return index, name, entries, nil
}

func readIndex(body io.ReadCloser, address, name string) ([]indexEntry, error) {
	var index struct {
		Entries map[string][]indexEntry `yaml:"entries"`
	}
	data, err := fetch.ReadAll(body, MaxSize)
	if err == nil {
		err = yaml.Unmarshal(data, &index)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", address, err)
	}
	if len(index.Entries[name]) == 0 {
		return nil, fmt.Errorf("%s lists no chart named %s", address, name)
	}
	return index.Entries[name], nil
}
