package charts

import (
	"bytes"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubeferry/kubeferry/internal/upstreamtest"
)

func TestAChartPackedOnMacOSIsTheSameChart(t *testing.T) {
	junk := []byte("\x00\x05\x16\x07Mac OS X")
	subchart := upstreamtest.Tarball(map[string][]byte{"._db": junk, "db/Chart.yaml": []byte("name: db")})
	got, err := Unpack(bytes.NewReader(upstreamtest.Tarball(map[string][]byte{
		"._web": junk, "./web/Chart.yaml": []byte("name: web"), "web/.DS_Store": junk,
		"web/charts/._db-1.tgz": junk, "web/charts/db-1.tgz": subchart, "web/templates/._a.yaml": junk,
	})))
	want := Files{{"Chart.yaml", []byte("name: web")}, {"charts/db-1/Chart.yaml", []byte("name: db")}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v, and files (-want +got):\n%s", err, diff)
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(upstreamtest.Tarball(map[string][]byte{"web/Chart.yaml": []byte("name: web")}))
	f.Fuzz(func(t *testing.T, packed []byte) {
		files, err := Unpack(bytes.NewReader(packed))
		if err != nil {
			return
		}
		if packed, err = files.Pack(); err != nil {
			return // A name that tar cannot write.
		}
		again, err := Unpack(bytes.NewReader(packed))
		if err != nil || len(again) != len(files) {
			t.Errorf("packed again, %d files became %d: %v", len(files), len(again), err)
		}
	})
}
