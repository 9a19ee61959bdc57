package lock

import (
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line can still choose another.
	m.Run()
}

func TestAnyTextSurvivesTheLock(t *testing.T) {
	text := rapid.OneOf(rapid.StringN(1, 20, -1), rapid.SampledFrom([]string{"3.10", "null", "no", "<<", "a: b", "# c", "1e3", "*x", " "}))
	rapid.Check(t, func(t *rapid.T) {
		d := digest.FromString("x")
		want := &Lock{
			APIVersion: "kubeferry/v1", Kind: "Lock", Spec: d,
			Files:  []File{{Name: "f", Version: text.Draw(t, "version"), Source: text.Draw(t, "source"), SHA256: map[string]string{"linux/amd64": strings.Repeat("1", 64)}}},
			Addons: []Addon{{Name: "a", Objects: d, Downloads: []Download{{Source: text.Draw(t, "download"), Digest: d}}}},
		}
		data, err := want.Marshal()
		if err != nil {
			t.Fatal(err)
		}
		if got, err := Parse("images.lock", data); !reflect.DeepEqual(got, want) {
			t.Fatalf("%s reads back as %+v, %v", data, got, err)
		}
	})
}

func TestDiffPairsTagsOfARepository(t *testing.T) {
	from := &Lock{Images: []Image{{"host:5000/a:1", "d1"}, {"host:5000/a:2", "d2"}, {"host/gone@d3", "d3"}}}
	to := &Lock{Images: []Image{{"host:5000/a:2", "d2"}, {"host:5000/a:3", "d4"}}, Addons: []Addon{{Name: "web", Version: "1.0.0", Objects: "d5"}}}
	var got []string
	for _, c := range Diff(from, to) {
		got = append(got, c.String())
	}
	want := []string{"added addon web: 1.0.0 d5", "removed image host/gone: d3", "changed image host:5000/a: 1 d1 -> 3 d4"}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzParse(f *testing.F) {
	seed, err := os.ReadFile("../../testdata/formats/bundle-v1/images.lock")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		l, err := Parse("images.lock", data)
		if err != nil {
			return
		}
		canonical, err := l.Marshal()
		if err != nil {
			t.Fatal(err)
		}
		if again, err := Parse("images.lock", canonical); err != nil || len(Diff(l, again)) > 0 {
			t.Errorf("%s reads back differently: %v", canonical, err)
		}
	})
}
