package unpack

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"
)

func tarball(headers ...tar.Header) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, h := range headers {
		_ = w.WriteHeader(&h)
	}
	return out.Bytes()
}

func destinations(data []byte, patterns map[string]string) (all []string, _ error) {
	err := Walk(bytes.NewReader(data), patterns, func(dest string, _ fs.FileMode, _ io.Reader) error {
		all = append(all, dest)
		return nil
	})
	return all, err
}

func TestWalkPrefersTheLongestPattern(t *testing.T) {
	data := tarball(tar.Header{Name: "./", Typeflag: tar.TypeDir}, tar.Header{Name: "./bridge"}, tar.Header{Name: "./LICENSE"}, tar.Header{Name: "docs/x"})
	got, err := destinations(data, map[string]string{"*": "/opt/", "LICENSE": "/doc/licence"})
	if want := []string{"/opt/bridge", "/doc/licence"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
}

func TestWalkRefuses(t *testing.T) {
	for _, c := range []struct {
		member tar.Header
		want   string
	}{
		{tar.Header{Name: "../tool"}, "leaves the tarball"},
		{tar.Header{Name: "/tool"}, "leaves the tarball"},
		{tar.Header{Name: "bin/a\nb"}, "not plain text"},
		{tar.Header{Name: "bin/tool", Typeflag: tar.TypeSymlink, Linkname: "../../x"}, "is a link"},
		{tar.Header{Name: "bin/tool", Typeflag: tar.TypeLink, Linkname: "/x"}, "is a link"},
		{tar.Header{Name: "unwanted", Size: MaxSize + 1}, "past the limit"}, // From its header alone.
		{tar.Header{Name: "other"}, `it holds ["other"]`},
	} {
		got, err := destinations(tarball(c.member), map[string]string{"*/*": "/opt/"})
		if len(got) > 0 || err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, %v, want %q", c.member.Name, got, err, c.want)
		}
	}
}

func FuzzWalk(f *testing.F) {
	f.Add(tarball(tar.Header{Name: "a/b"}, tar.Header{Name: "c"}, tar.Header{Name: "a/.."}))
	f.Fuzz(func(t *testing.T, data []byte) {
		all, _ := destinations(data, map[string]string{"*": "/opt/", "*/*": "/opt/"})
		for _, dest := range all {
			if path.Dir(path.Clean(dest)) != "/opt" {
				t.Errorf("%q is not in /opt", dest)
			}
		}
	})
}
