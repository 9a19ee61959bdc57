package record

import (
	"os"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/membership"
	"github.com/kubeferry/kubeferry/pkg/node/internal/turns"
)

// The samples are as release 0.1.0 wrote them. They are never regenerated.
const samples = "../../../../testdata/formats/"

func sample(name string) []byte { return must(os.ReadFile(samples + "cluster-v1/" + name)) }

// releasedRecord and releasedReport are the shapes in which the nodes of release 0.1.0 read them.
type releasedRecord struct {
	Format  int `json:"format"`
	Members struct {
		Generation int              `json:"generation"`
		Revision   int              `json:"revision"`
		Servers    []map[string]any `json:"servers"`
	} `json:"members"`
	Release struct {
		Name       string `json:"name"`
		Kubernetes string `json:"kubernetes"`
		Digest     string `json:"digest"`
		Core       string `json:"core"`
	} `json:"release"`
	Superseded []string          `json:"superseded"`
	Addons     map[string]string `json:"addons"`
	Rollout    struct {
		Target  string `json:"target"`
		Waiting string `json:"waiting"`
		Failed  string `json:"failed"`
	} `json:"rollout"`
}

type releasedReport struct {
	Target string   `json:"target"`
	Done   []string `json:"done"`
	Failed string   `json:"failed"`
	Epoch  int      `json:"epoch"`
}

var sampleReport = turns.Report{
	Target: digest.FromString("next").String(),
	Done:   turns.All(),
	Failed: "kubelet failed at 2026-12-25T21:47:35Z",
	Epoch:  4,
}

func TestTheReleasedRecordMeansTheSame(t *testing.T) {
	release := releaseOf(t, sampleContents())
	release.Programs = ""
	want := Record{
		Format: 1,
		Members: membership.Members{Generation: 3, Revision: 1, Servers: []cluster.Node{
			{
				Name: "cp1", Address: "10.0.0.1", Roles: []cluster.Role{"etcd", "control-plane"},
				Labels: map[string]string{"tier": "core"}, Taints: []string{"core:NoExecute"},
			},
			{Name: "e2", Address: "10.0.0.2", Roles: []cluster.Role{"etcd"}},
		}},
		Release:    release,
		Superseded: []digest.Digest{digest.FromString("previous")},
		Addons:     map[string]digest.Digest{"shop": digest.FromString("shop")},
		Rollout:    Progress{Target: sampleReport.Target, Waiting: "cp1: etcd", Failed: "w1: kubelet failed"},
	}
	expect.Equal(t, "record", want, must(Read(t.Context(), apiWith(sample("record.json")))))
}

func TestAReleasedClusterAdmitsItsOwnBundle(t *testing.T) {
	r := must(Decode(sample("record.json")))
	expect.Error(t, r.Release.Admits(releaseOf(t, sampleContents())), "")
}

func TestAReleasedRecordIsNotRewrittenWithoutNeed(t *testing.T) {
	expect.Error(t, Amend(t.Context(), apiWith(sample("record.json")), true, func(*Record) error { return nil }), "")
}

func TestTheReleaseStillReadsTheRecord(t *testing.T) {
	api := apiWith(sample("record.json"))
	err := Amend(t.Context(), api, false, func(r *Record) error {
		r.Members.Absent = []cluster.Node{{Name: "e3"}}
		r.Members.Removed = []membership.Removal{{Name: "e3", Revision: 1}}
		Offer{Release: releaseOf(t, sampleContents()), Settings: 4}.Into(r)
		r.Restored = "c2"
		return nil
	})
	expect.Error(t, err, "")
	expect.Equal(t, "writes", 1, api.writes)
	expect.Equal(t, "record", fromJSON[releasedRecord](sample("record.json")), fromJSON[releasedRecord](api.record()))
}

func TestTheReleasedReportMeansTheSame(t *testing.T) {
	expect.Equal(t, "report", sampleReport, decode[turns.Report](string(sample("report.json"))))
	expect.Equal(t, "written again", string(sample("report.json")), encode(sampleReport))
}

func TestTheReleaseStillReadsAReport(t *testing.T) {
	report := sampleReport
	report.Aborted = "release"
	written := []byte(encode(report))
	expect.Equal(t, "report", fromJSON[releasedReport](sample("report.json")), fromJSON[releasedReport](written))
}

func TestANewerRecordIsRefusedByNameAndLeftAlone(t *testing.T) {
	api := apiWith([]byte(`{"members": "of another type now", "format": 2}`))
	err := Amend(t.Context(), api, false, func(*Record) error { return nil })
	expect.Error(t, err, "record format 2 needs a newer nodeinstall")
	expect.Equal(t, "waiting is no use", true, step.IsFatal(err))
	expect.Equal(t, "writes", 0, api.writes)
}

func FuzzDecode(f *testing.F) {
	f.Add(sample("record.json"))
	f.Add([]byte(`{"format":1,"members":{"removed":[{"name":"a","revision":1}],"absent":[{}]},"settings":2}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := Decode(data)
		if err != nil {
			expect.Equal(t, "what comes with an error", Record{}, r)
			return
		}
		if r.Format > format {
			t.Errorf("it accepted format %d", r.Format)
		}
		written := encode(r)
		expect.Equal(t, "written again", written, encode(must(Decode([]byte(written)))))
	})
}
