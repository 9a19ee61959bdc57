package archive

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"pgregory.net/rapid"

	"github.com/kubeferry/kubeferry/internal/signing"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line can still choose another.
	m.Run()
}

func sign(t testing.TB, b *Bundle) (public string) {
	secret, open, err := signing.Generate(nil)
	check(t, err)
	key, err := signing.ParsePrivate(secret, nil)
	check(t, err)
	check(t, b.Sign(key))
	return string(open)
}

func TestAnyDamageIsRefused(t *testing.T) {
	b := sample(t, 3000, 512)
	sign(t, b)
	whole := tarOf(t, b)
	if _, err := verifyBytes(t.Context(), whole); err != nil {
		t.Fatal(err)
	}
	frames := b.layout().Frames
	for i, f := range frames {
		// A prime step reaches every kind of field in the headers and every bit.
		for at := f.Offset; at < f.Offset+f.Length(); at += 29 {
			flipped := bytes.Clone(whole)
			flipped[at] ^= 1 << (at % 8)
			for what, data := range map[string][]byte{"a flipped bit": flipped, "a cut": whole[:at]} {
				_, err := verifyBytes(t.Context(), data)
				if err == nil || i >= len(b.head()) && !strings.Contains(err.Error(), b.owners(f.Digest)) {
					t.Fatalf("%s at %d, in %s: got %v", what, at, b.owners(f.Digest), err)
				}
			}
		}
	}
	_, err := verifyBytes(t.Context(), append(whole, 0))
	wantError(t, err, "damaged or from another build")
}

func TestPartsAreTheWholeArchive(t *testing.T) {
	name := filepath.Join(t.TempDir(), "k8s.tar")
	rapid.Check(t, func(r *rapid.T) {
		b := sample(t, rapid.SliceOfN(rapid.IntRange(0, 9000), 0, 4).Draw(r, "layers")...)
		partSize := rapid.OneOf(rapid.Int64Range(8000, 70000), rapid.Just(b.Size()), rapid.Just(b.Size()/2), rapid.Just(int64(0))).Draw(r, "part")
		written, err := b.Write(t.Context(), name, WriteOptions{PartSize: partSize})
		if err == nil {
			err = verifyFile(t.Context(), name)
		}
		if err != nil {
			r.Fatal(err)
		}
		// The folder is reused, so this also shows that no stale part stays.
		if present, _ := filepath.Glob(name + "*"); !slices.Equal(present, written) {
			r.Fatalf("the folder has %v, want %v", present, written)
		}
		var joined []byte
		for _, part := range written[:len(written)-1] {
			data, _ := os.ReadFile(part)
			if joined = append(joined, data...); partSize > 0 && int64(len(data)) > partSize {
				r.Fatalf("%s has %d bytes", part, len(data))
			}
		}
		if !bytes.Equal(joined, tarOf(t, b)) {
			r.Fatal("the parts do not add up to the archive")
		}
	})
}

func TestBadPartsAreNamed(t *testing.T) {
	other := tarOf(t, sample(t, 1, 200_000))
	for want, damage := range map[string]func(part string) error{
		"part k8s.tar.003 is missing":                    os.Remove,
		"part k8s.tar.003 is cut off":                    func(part string) error { return os.Truncate(part, 100) },
		"; k8s.tar.003 is damaged or from another build": func(part string) error { return os.WriteFile(part, other[60_000:90_000], 0o644) },
	} {
		name := filepath.Join(t.TempDir(), "k8s.tar")
		_, err := sample(t, 200_000).Write(t.Context(), name, WriteOptions{PartSize: 30_000})
		check(t, err)
		check(t, damage(name+".003"))
		wantError(t, verifyFile(t.Context(), name+".001"), want, "image registry.example.com/app:0")
	}
}

func FuzzOpen(f *testing.F) {
	b := sample(f, 10)
	f.Add(tarOf(f, b))
	f.Add(tarOf(f, b.Since(sample(f).Contents)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if b, err := verifyBytes(t.Context(), data); err == nil && !bytes.Equal(tarOf(t, b), data) {
			t.Error("two byte sequences verify as one bundle")
		}
	})
}

// Digests keep FuzzOpen away from the contents, so they have a target of their own.
func FuzzContents(f *testing.F) {
	seed := sample(f, 10)
	f.Add(encode(seed.Contents))
	f.Fuzz(func(t *testing.T, data []byte) {
		m := seed.manifest
		m.Layers = slices.Concat([]ocispec.Descriptor{blobOf(data).as(typeContents)}, m.Layers[1:])
		b, err := Load(t.Context(), encode(m), store{blobOf(data): data}.open)
		if err != nil {
			return
		}
		for _, file := range b.Contents.Files {
			for _, e := range file.Entries {
				if !filepath.IsLocal(strings.TrimPrefix(e.Path, "/")) {
					t.Errorf("the path %q was accepted", e.Path)
				}
			}
		}
		if b.Size() <= 0 {
			t.Error("it has no layout")
		}
	})
}
