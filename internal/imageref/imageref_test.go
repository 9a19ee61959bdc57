package imageref

import (
	"strings"
	"testing"
)

var sum = "sha256:" + strings.Repeat("a", 64)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"nginx":                                "docker.io/library/nginx:latest",
		"acme/app:1":                           "docker.io/acme/app:1",
		"index.docker.io/nginx:1":              "docker.io/library/nginx:1",
		"localhost:5000/a@" + sum:              "localhost:5000/a@" + sum,
		"quay.io/a:1@" + sum:                   "quay.io/a:1@" + sum,
		"":                                     "",
		"https://quay.io/a":                    "",
		"quay.io/App":                          "",
		"a@sha512:" + strings.Repeat("a", 128): "",
	} {
		ref, err := Parse(text)
		if (err != nil) != (want == "") || err == nil && ref.String() != want {
			t.Errorf("%q: got %s, %v, want %q", text, ref, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("quay.io:443/a/b:1@" + sum)
	f.Fuzz(func(t *testing.T, text string) {
		if ref, err := Parse(text); err == nil {
			if again, err := Parse(ref.String()); again != ref {
				t.Errorf("%s reads back as %s, %v", ref, again, err)
			}
		}
	})
}
