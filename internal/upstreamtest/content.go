package upstreamtest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Noise returns bytes that do not compress and depend only on the seed.
func Noise(seed string, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(seed))).Read(data)
	return data
}

// Program returns bytes that start like a static executable for amd64 or arm64.
func Program(arch, seed string) []byte {
	h := elf.Header64{Machine: uint16(map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[arch])}
	copy(h.Ident[:], elf.ELFMAG)
	head, _ := binary.Append(nil, binary.LittleEndian, h)
	return append(head, Noise(seed, 1000)...)
}

// Tarball returns a .tar.gz of executable files.
func Tarball(files map[string][]byte) []byte {
	var out bytes.Buffer
	packed := gzip.NewWriter(&out)
	w := tar.NewWriter(packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_ = w.WriteHeader(&tar.Header{Name: name, Size: int64(len(files[name])), Mode: 0o755})
		_, _ = w.Write(files[name])
	}
	_, _ = w.Close(), packed.Close() // A buffer cannot fail.
	return out.Bytes()
}

// Layer returns an uncompressed tar of one file of Noise.
func Layer(seed string, size int) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	_ = w.WriteHeader(&tar.Header{Name: "data", Size: int64(size), Mode: 0o644}) // A buffer cannot fail.
	_, _ = w.Write(Noise(seed, size))
	_ = w.Close()
	return out.Bytes()
}

// Gzip compresses data.
func Gzip(data []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.HuffmanOnly)
	_, _ = w.Write(data) // A buffer cannot fail.
	_ = w.Close()
	return out.Bytes()
}

// Blob serves a blob in a repository, such as docker.io/library/nginx.
func (s *Server) Blob(repository, mediaType string, data []byte) ocispec.Descriptor {
	d := ocispec.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))}
	s.File("/v2/"+repository+"/blobs/"+d.Digest.String(), data)
	return d
}

// Manifest serves v as JSON by its digest and, unless it is empty, by a tag.
func (s *Server) Manifest(repository, tag, mediaType string, v any) ocispec.Descriptor {
	data, _ := json.MarshalIndent(v, "", "   ") // Re-encoding this would change its digest.
	d := ocispec.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))}
	for _, name := range []string{tag, d.Digest.String()} {
		s.File("/v2/"+repository+"/manifests/"+name, data)
	}
	return d
}

// Single returns an image's manifest for a platform, and serves its blobs: a
// layer that the platform's images share, and one that depends on the seed.
func (s *Server) Single(repository, platform, seed string) ocispec.Manifest {
	system, arch, _ := strings.Cut(platform, "/")
	config := ocispec.Image{Author: seed, Platform: ocispec.Platform{OS: system, Architecture: arch}}
	config.RootFS.Type = "layers"
	m := ocispec.Manifest{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest}
	for _, layer := range [][]byte{Layer(platform, 5000), Layer(platform+seed, 20000)} {
		m.Layers = append(m.Layers, s.Blob(repository, ocispec.MediaTypeImageLayerGzip, Gzip(layer)))
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, digest.FromBytes(layer))
	}
	data, _ := json.Marshal(config)
	m.Config = s.Blob(repository, ocispec.MediaTypeImageConfig, data)
	return m
}

// Image serves repository:tag as an index of an attestation, amd64 and arm64.
// Another seed gives the tag other content.
func (s *Server) Image(name, seed string) digest.Digest {
	repository, tag, _ := strings.Cut(name, ":")
	index := ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageIndex}
	for _, p := range []ocispec.Platform{{OS: "unknown", Architecture: "unknown"}, {OS: "linux", Architecture: "amd64"}, {OS: "linux", Architecture: "arm64", Variant: "v8"}} {
		d := s.Manifest(repository, "", ocispec.MediaTypeImageManifest, s.Single(repository, p.OS+"/"+p.Architecture, name+seed))
		d.Platform = &p
		index.Manifests = append(index.Manifests, d)
	}
	return s.Manifest(repository, tag, index.MediaType, index).Digest
}
