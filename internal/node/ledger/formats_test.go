package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubeferry/kubeferry/internal/host/disk"
)

// The sample is as release 0.1.0 wrote it. It is never regenerated.
const releasedDir = "../../../testdata/formats/node-v1"

func releasedText(t *testing.T) string {
	data, err := os.ReadFile(releasedDir + "/ledger.json")
	check(t, err)
	return string(data)
}

func openText(t *testing.T, text string) (*Ledger, error) {
	dir := t.TempDir()
	check(t, os.WriteFile(dir+"/ledger.json", []byte(text), 0o600))
	return Open(disk.Local(), dir)
}

func TestTheReleasedLedgerMeansTheSame(t *testing.T) {
	l, err := Open(disk.Local(), releasedDir)
	check(t, err)
	kinds := map[string]int{}
	for _, e := range l.Paths {
		kinds[e.Kind]++
	}
	if diff := cmp.Diff(map[string]int{created: 76, folder: 8, tree: 13}, kinds); diff != "" {
		t.Error(diff)
	}
	want := record{
		Format: 1,
		Paths: map[string]*entry{
			"/etc/cni":         {Kind: folder},
			"/var/lib/kubelet": {Kind: tree},
			"/usr/local/bin/kubelet": {
				Kind:    created,
				Group:   "programs",
				Restart: []string{"kubelet.service"},
				Digest:  "sha256:2ad870ad8534b0060053fae12b24bd7983ca093ab445e1f8effb52b5cf0690d7",
				Stamp:   "10781348 65646945 1798235224225893913",
			},
		},
		Pending: map[string]bool{},
		Before: map[string]string{
			"nftables": "1/firewalld",
			"sysctl net.bridge.bridge-nf-call-iptables": "1",
			"sysctl net.ipv4.ip_forward":                "0",
		},
	}
	maps.DeleteFunc(l.Paths, func(path string, _ *entry) bool { return want.Paths[path] == nil })
	if diff := cmp.Diff(want, l.record); diff != "" {
		t.Error(diff)
	}
}

func TestAReleasedLedgerIsWrittenBackUnchanged(t *testing.T) {
	released := strings.Replace(releasedText(t), `"pending": {}`, `"pending": {"etcd.service": true}`, 1)
	l, err := openText(t, released)
	check(t, err)
	check(t, l.Save())
	written, err := os.ReadFile(l.file())
	check(t, err)
	var want, got any
	check(t, json.Unmarshal([]byte(released), &want))
	check(t, json.Unmarshal(written, &got))
	if diff := cmp.Diff(want, got); diff != "" || !l.Stale("etcd.service") {
		t.Errorf("stale=%t\n%s", l.Stale("etcd.service"), diff)
	}
}

func TestANewerLedgerIsRefusedByName(t *testing.T) {
	_, err := openText(t, `{"paths": "of another type now", "format": 2}`)
	if !strings.Contains(fmt.Sprint(err), "ledger format 2 needs a newer nodeinstall") {
		t.Errorf("got %v", err)
	}
}

func TestDamageIsNotTakenForAnEmptyLedger(t *testing.T) {
	for _, text := range []string{
		"", "null", "{}", releasedText(t)[:1000], `{"format": 1, "paths": null}`, `{"format": 1, "paths": {"/a": null}}`,
	} {
		if _, err := openText(t, text); !errors.Is(err, ErrDamaged) {
			t.Errorf("%.40q: got %v", text, err)
		}
	}
}

func TestALostLedgerStillUndoesAnInstall(t *testing.T) {
	root, home := t.TempDir(), t.TempDir()
	check(t, os.WriteFile(root+"/theirs", []byte("original"), 0o640))
	before := contents(root)
	files := []File{
		{Path: root + "/theirs", Mode: 0o600, Data: []byte("ours")},
		{Path: root + "/new", Mode: 0o600, Data: []byte("ours")},
	}
	_, err := Empty(disk.Local(), home).Write(t.Context(), files)
	check(t, err)
	check(t, os.MkdirAll(root+"/data/pods", 0o700))
	rebuilt := Empty(disk.Local(), home)
	rebuilt.Assume(files, []string{root + "/data"})
	check(t, rebuilt.Undo(nil))
	if diff := cmp.Diff(before, contents(root)); diff != "" {
		t.Error(diff)
	}
}
