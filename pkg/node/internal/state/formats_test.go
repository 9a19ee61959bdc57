package state

import (
	"errors"
	"os"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/membership"
	"github.com/kubeferry/kubeferry/pkg/node/internal/turns"
)

// The samples are as release 0.1.0 wrote them. They are never regenerated.
const samples = "../../../../testdata/formats/node-v1/"

func sample(name string) []byte { return must(os.ReadFile(samples + name)) }

// releasedState is the shape in which the agent and timers of release 0.1.0 read the state.
type releasedState struct {
	Format       int               `json:"format"`
	Installed    bool              `json:"installed"`
	Etcd         string            `json:"etcd"`
	ControlPlane string            `json:"controlPlane"`
	Node         string            `json:"node"`
	Target       string            `json:"target"`
	Previous     string            `json:"previous"`
	Apps         map[string]string `json:"apps"`
	Pinned       []string          `json:"pinned"`
	Waived       []string          `json:"waived"`
	Members      struct {
		Generation int              `json:"generation"`
		Revision   int              `json:"revision"`
		Servers    []map[string]any `json:"servers"`
	} `json:"members"`
	Following bool `json:"following"`
	Report    struct {
		Target string   `json:"target"`
		Done   []string `json:"done"`
		Failed string   `json:"failed"`
		Epoch  int      `json:"epoch"`
	} `json:"report"`
	Pods      map[string]string `json:"pods"`
	PodsInput string            `json:"podsInput"`
	Restored  string            `json:"restored"`
}

// upgrading is the sample that has every field of release 0.1.0.
func upgrading() State {
	sum := digest.FromString
	return State{
		Format:    1,
		Installed: true,
		Parts:     Parts{Etcd: sum("etcd"), ControlPlane: sum("control plane"), Node: sum("node")},
		Target:    sum("target"),
		Previous:  sum("previous"),
		Apps:      map[string]digest.Digest{"shop": sum("shop")},
		Pinned:    []string{sum("image").String()},
		Waived:    []string{"cgroups"},
		Members: membership.Members{Generation: 3, Revision: 1, Servers: []cluster.Node{
			{
				Name: "cp1", Address: "10.0.0.1", Roles: []cluster.Role{"etcd", "control-plane"},
				Labels: map[string]string{"tier": "core"}, Taints: []string{"core:NoExecute"},
			},
			{Name: "e2", Address: "10.0.0.2", Roles: []cluster.Role{"etcd"}},
		}},
		Following: true,
		Report: turns.Report{
			Target: sum("next").String(),
			Done:   turns.All(),
			Failed: "kubelet failed at 2026-12-25T21:47:35Z",
			Epoch:  4,
		},
		Pods:      map[string]string{"kube-scheduler": "kind: Pod\n"},
		PodsInput: sum("input").String(),
		Restored:  "restored-0123456789abcdef",
	}
}

// withNewFields also has every field that was added since.
func withNewFields() State {
	s := upgrading()
	s.Fallback = allOf(s.Node)
	s.Members.Absent = []cluster.Node{{Name: "e3"}}
	s.Members.Removed = []membership.Removal{{Name: "e3", Revision: 1}}
	s.Readmitted = 1
	s.Report.Aborted = "release"
	s.Trying = 4
	s.Unproven = []string{"etcd"}
	s.Member = Member{
		Cluster: "c2", Former: "c1", Joining: true, Vote: etcd.Ballot{Node: "cp1", ID: "1"}, Purpose: "new",
		Origin: &Origin{Restored: "restored-1", Cluster: "c3", Replaces: "c2"},
	}
	return s
}

func TestTheReleasedStateOfAnUpgradeMeansTheSame(t *testing.T) {
	expect.Equal(t, "state", upgrading(), must(Decode(sample("state-upgrading.json"))))
}

func TestTheReleasedStateOfAnInstallMeansTheSame(t *testing.T) {
	released := fromJSON[releasedState](sample("state.json"))
	want := State{
		Format:    1,
		Installed: true,
		Parts:     allOf("sha256:694ae22390491e14e4b59e86ab655c1530b308ec7b7b6e93d0624074ddaf46a3"),
		Pinned:    released.Pinned,
		Report: turns.Report{
			Target: "sha256:887709b2ffb778ae10ba93fb4ff23a0f588227ea89437fcf3991f5388b335e18",
			Done:   turns.All(),
		},
		Pods:      released.Pods,
		PodsInput: "sha256:3afba134456f5f6a53dfdc1140364e9a4fee7b019abb1976dba3a8b6bcc7842b",
	}
	got := must(Decode(sample("state.json")))
	expect.Equal(t, "state", want, got)
	expect.Equal(t, "it may never start an empty cluster", true, got.WasMember())
}

func TestAReleasedStateIsWrittenBackUnchanged(t *testing.T) {
	for _, name := range []string{"state.json", "state-upgrading.json"} {
		s := must(Decode(sample(name)))
		expect.Equal(t, name, fromJSON[any](sample(name)), fromJSON[any](must(s.Encode())))
	}
}

func TestTheReleaseStillReadsWhatIsWrittenNow(t *testing.T) {
	s := withNewFields()
	written := must(s.Encode())
	released := fromJSON[releasedState](sample("state-upgrading.json"))
	expect.Equal(t, "as released", released, fromJSON[releasedState](written))
	expect.Equal(t, "as now", s, must(Decode(written)))
}

func TestANewerStateIsRefusedByName(t *testing.T) {
	_, err := Decode([]byte(`{"installed": "of another type now", "format": 2}`))
	expect.Error(t, err, "state format 2 needs a newer nodeinstall")
}

func TestDamageIsNotTakenForAnEmptyState(t *testing.T) {
	whole := string(sample("state.json"))
	for _, text := range []string{
		"", "null", "{}", "\x00\x00", whole[:len(whole)/2],
		`{"format": 1, "node": "sha256:../../etc"}`,
		`{"format": 1, "fallback": {"etcd": "x"}}`,
		`{"format": 1, "apps": {"shop": "x"}}`,
	} {
		if _, err := Decode([]byte(text)); !errors.Is(err, ErrDamaged) {
			t.Errorf("%.40q: got %v", text, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	full := withNewFields()
	f.Add(must(full.Encode()))
	f.Add(sample("state-upgrading.json"))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := Decode(data)
		if err != nil {
			return
		}
		for _, root := range s.Kept() { // They become names of files.
			if err := root.Validate(); err != nil {
				t.Errorf("it accepted the bundle %q: %v", root, err)
			}
		}
		again, err := Decode(must(s.Encode()))
		if err != nil {
			t.Fatalf("it cannot read what it wrote: %v", err)
		}
		expect.Equal(t, "bundles", s.Kept(), again.Kept())
		expect.Equal(t, "member", s.Member, again.Member)
	})
}
