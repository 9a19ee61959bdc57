package helmchart

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"go.yaml.in/yaml/v3"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/fetch"
)

const layerType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"

// SameVersion compares chart versions, which some write with a "v".
func SameVersion(a, b string) bool { return strings.TrimPrefix(a, "v") == strings.TrimPrefix(b, "v") }

// FindInRegistry returns the digest of the blob that holds a chart's .tgz.
func FindInRegistry(ctx context.Context, client *fetch.Client, repository, version string) (digest.Digest, error) {
	data, err := client.Manifest(ctx, repository, strings.ReplaceAll(version, "+", "_")) // A tag cannot hold a plus.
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
// .tgz, and its digest if the repository publishes one.
func FindInRepository(ctx context.Context, client *fetch.Client, ref, version string) (string, digest.Digest, error) {
	slash := strings.LastIndex(ref, "/")
	index, err := url.Parse(ref[:slash] + "/index.yaml")
	if err != nil || index.Host == "" {
		return "", "", errors.New("it names no chart; write the repository's URL, then /NAME")
	}
	name := ref[slash+1:]
	entries, err := readIndex(ctx, client, index.String(), name)
	if err != nil {
		return "", "", fmt.Errorf("%w; a chart's ref is its repository's URL, then /NAME", err)
	}
	var has []string
	for _, e := range entries {
		if !SameVersion(e.Version, version) || len(e.URLs) == 0 {
			has = append(has, e.Version)
			continue
		}
		address, err := index.Parse(e.URLs[0])
		if err != nil {
			return "", "", err
		}
		if d := blob.FromHex(strings.TrimPrefix(e.Digest, "sha256:")); blob.Valid(d) {
			return address.String(), d, nil
		}
		return address.String(), "", nil
	}
	return "", "", fmt.Errorf("%s has no version %s of %s; it starts with %s", index, version, name, strings.Join(has[:min(len(has), 5)], ", "))
}

func readIndex(ctx context.Context, client *fetch.Client, address, name string) ([]indexEntry, error) {
	body, err := client.Get(ctx, address, 0, -1)
	if err != nil {
		return nil, err
	}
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
