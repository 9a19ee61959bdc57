package backup

import (
	"bytes"
	"os"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/internal/expect"
)

// The sample is as release 0.1.0 wrote it. It is never regenerated.
const releasedBackup = "../../../testdata/formats/node-v1/etcd.backup"

func TestTheReleasedBackupMeansTheSame(t *testing.T) {
	var snapshot bytes.Buffer
	h, kit, err := Read(t.Context(), bytes.NewReader(must(os.ReadFile(releasedBackup))), &snapshot)
	expect.Error(t, err, "")
	want := Header{
		Format:     1,
		Cluster:    "sample",
		Site:       "nhia2ifmc7xpsz7h",
		Node:       "cp1",
		Taken:      time.Date(2026, 12, 25, 21, 47, 35, 0, time.UTC),
		Kubernetes: "v1.34.3",
		Etcd:       "v3.6.14",
		Revision:   1,
		Snapshot:   "sha256:446100683414ec6a9631b1fd43c37ce1dc71a010d229e2d3f333068cda9ea59b",
	}
	expect.Equal(t, "header", want, h)
	expect.Equal(t, "snapshot", "A sample has this text in place of etcd's snapshot.\n", snapshot.String())
	expect.Equal(t, "kit", must(os.ReadFile("../../../testdata/formats/site-v1/kits/cp1.kit")), kit)
}

func TestABackupIsWrittenAsTheReleaseDid(t *testing.T) {
	released := must(os.ReadFile(releasedBackup))
	var snapshot, written bytes.Buffer
	h, kit, err := Read(t.Context(), bytes.NewReader(released), &snapshot)
	expect.Error(t, err, "")
	must(0, Write(t.Context(), &written, h, kit, bytes.NewReader(snapshot.Bytes())))
	expect.Equal(t, "backup", released, written.Bytes())
}
