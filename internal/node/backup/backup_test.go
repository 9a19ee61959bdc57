package backup

import (
	"bytes"
	"io"
	"strings"
	"testing"
)

func sample(t testing.TB) []byte {
	var out bytes.Buffer
	snapshot := strings.NewReader("the database")
	if err := Write(t.Context(), &out, Header{Cluster: "dc1"}, []byte("the kit"), snapshot); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestReadChecksEverything(t *testing.T) {
	good := sample(t)
	var snapshot bytes.Buffer
	if h, kit, err := Read(t.Context(), bytes.NewReader(good), &snapshot); err != nil || h.Cluster != "dc1" || string(kit) != "the kit" || snapshot.String() != "the database" {
		t.Errorf("got %+v, %q, %q and %v", h, kit, &snapshot, err)
	}
	for want, data := range map[string][]byte{
		"it is damaged: ":       bytes.Replace(good, []byte("database"), []byte("databasf"), 1),
		"EOF":                   good[:len(good)/2],
		"not a backup":          []byte("hello"),
		"backup format 2 needs": bytes.Replace(good, []byte(`"format": 1`), []byte(`"format": 2`), 1),
	} {
		if _, _, err := Read(t.Context(), bytes.NewReader(data), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sample(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		var snapshot bytes.Buffer
		if h, _, err := Read(t.Context(), bytes.NewReader(data), &snapshot); err == nil && h.Snapshot.Algorithm().FromBytes(snapshot.Bytes()) != h.Snapshot {
			t.Error("it accepted a snapshot with another digest")
		}
	})
}
