package addon

import (
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/imageref"
)

func TestSkipsMatchesEverySpelling(t *testing.T) {
	one, two := "@sha256:"+strings.Repeat("1", 64), "@sha256:"+strings.Repeat("2", 64)
	for _, c := range []struct {
		entry, image string
		want         bool
	}{
		{"nginx", "docker.io/library/nginx:latest", true},
		{"index.docker.io/nginx:1", "registry-1.docker.io/nginx:1", true},
		{"Example.com:443/a:1", "example.com/a:1", true},
		{"a:1", "a:1" + one, true},
		{"a" + one, "a:1" + one, true},
		{"a:1" + one, "a:1" + two, false},
		{"a" + one, "a:1", false},
		{"a:1", "a" + one, false},
		{"a", "a:1", false},
		{"example.com:5000/a:1", "example.com/a:1", false},
	} {
		ref, err := imageref.Parse(c.image)
		if got := Skips([]string{c.entry})(ref); err != nil || got != c.want {
			t.Errorf("%s skips %s: got %v and %v, want %v", c.entry, c.image, got, err, c.want)
		}
	}
}
