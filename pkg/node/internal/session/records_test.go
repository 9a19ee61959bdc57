package session

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"maps"
	"os"
	"testing"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

const (
	samples    = "../../../../testdata/formats/"
	ledgerFile = config.Home + "/ledger.json"
)

// stubFiles are plain files, with no folders.
type stubFiles struct {
	disk.FS
	content map[string][]byte
}

func (f stubFiles) ReadFile(path string) ([]byte, error) {
	data, exists := f.content[path]
	if !exists {
		return nil, fs.ErrNotExist
	}
	return data, nil
}

func (f stubFiles) Lstat(path string) (disk.Info, error) {
	_, err := f.ReadFile(path)
	return disk.Info{}, err
}

func (f stubFiles) Fill(path string, _ fs.FileMode, fill func(io.Writer) error) error {
	var data bytes.Buffer
	err := fill(&data)
	f.content[path] = data.Bytes()
	return err
}

func (stubFiles) ReadDir(string) ([]string, error)   { return nil, fs.ErrNotExist }
func (stubFiles) MkdirAll(string, fs.FileMode) error { return nil }

// releasedNode has the records of a node that release 0.1.0 installed, and so no spare copies.
func releasedNode() stubFiles {
	return stubFiles{content: map[string][]byte{
		StateFile:                     must(os.ReadFile(samples + "node-v1/state.json")),
		KitFile:                       must(os.ReadFile(samples + "site-v1/kits/cp1.kit")),
		ledgerFile:                    must(os.ReadFile(samples + "node-v1/ledger.json")),
		config.UnitDir + config.Agent: {},
	}}
}

func loadFrom(ctx context.Context, files stubFiles) (*Session, error) {
	s := Blank(host.Host{Files: files}, Options{})
	return s, s.load(ctx)
}

var damages = map[string]func(f stubFiles, path string){
	"cut short": func(f stubFiles, path string) { f.content[path] = f.content[path][:len(f.content[path])/2] },
	"emptied":   func(f stubFiles, path string) { f.content[path] = nil },
	"deleted":   func(f stubFiles, path string) { delete(f.content, path) },
}

func TestANewHostHasLostNothing(t *testing.T) {
	s := must(loadFrom(t.Context(), stubFiles{}))
	expect.Equal(t, "lost", Lost{}, s.Lost)
	expect.Error(t, s.Require(), "this host is not a node")
}

func TestADamagedRecordIsKnownToBeLost(t *testing.T) {
	for name, damage := range damages {
		for path, want := range map[string]Lost{StateFile: {State: true}, KitFile: {Kit: true}, ledgerFile: {Ledger: true}} {
			files := releasedNode()
			damage(files, path)
			expect.Equal(t, path+" "+name, want, must(loadFrom(t.Context(), files)).Lost)
		}
	}
}

func TestADamagedRecordComesBackFromItsSpare(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			files := releasedNode()
			must(0, must(loadFrom(t.Context(), files)).Save())
			whole := maps.Clone(files.content)
			damage(files, StateFile)
			damage(files, KitFile)
			s := must(loadFrom(t.Context(), files))
			expect.Equal(t, "lost", Lost{}, s.Lost)
			expect.Error(t, s.Require(), "")
			must(0, s.Save())
			expect.Equal(t, "files", whole, files.content)
		})
	}
}

func TestALostKitNamesTheWayOut(t *testing.T) {
	files := releasedNode()
	delete(files.content, KitFile)
	expect.Error(t, must(loadFrom(t.Context(), files)).Require(), "nodeinstall repair --kit")
}

func TestANewerRecordIsRefusedByNameDespiteItsSpare(t *testing.T) {
	for name, path := range map[string]string{"state": StateFile, "kit": KitFile, "ledger": ledgerFile} {
		files := releasedNode()
		must(0, must(loadFrom(t.Context(), files)).Save())
		files.content[path] = bytes.Replace(files.content[path], []byte(`"format": 1`), []byte(`"format": 9`), 1)
		_, err := loadFrom(t.Context(), files)
		expect.Error(t, err, name+" format 9 needs a newer nodeinstall")
	}
}

func TestAKitThatIsOnlyTriedIsNotStored(t *testing.T) {
	files := releasedNode()
	s := must(loadFrom(t.Context(), files))
	s.UseKit(&Kit{Kit: s.Own.Kit, Raw: []byte("another kit")})
	must(0, s.Save())
	expect.Equal(t, "stored kit", releasedNode().content[KitFile], files.content[KitFile])
}

func TestANodeThatLostItsStateNeverStartsAnEmptyCluster(t *testing.T) {
	files := releasedNode()
	delete(files.content, StateFile)
	expect.Equal(t, "it was a member", true, must(loadFrom(t.Context(), files)).State.WasMember())
}
