package site

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// folder is a site folder that is locked against other writers.
type folder struct {
	Options
	keys seal.Keys
	lock *flock.Flock
}

// createFolder is openFolder for a folder that may not exist yet.
func createFolder(opts Options) (*folder, error) {
	if !opts.DryRun {
		if err := os.MkdirAll(filepath.Clean(opts.Dir), 0o700); err != nil {
			return nil, err
		}
	}
	return openFolder(opts)
}

func openFolder(opts Options) (*folder, error) {
	if err := checkOneSite(opts.Dir); err != nil {
		return nil, err
	}
	lock := flock.New(opts.Dir, flock.SetFlag(os.O_RDONLY))
	locked, err := lock.TryLock()
	if err == nil && !locked { // Media that cannot lock still work.
		return nil, fmt.Errorf("another nodeinstall is writing %s", opts.Dir)
	}
	return &folder{Options: opts, keys: seal.Keys{Passphrase: opts.Passphrase}, lock: lock}, nil
}

func (f *folder) close() { _ = f.lock.Close() }

// loadOrCreate returns the folder's secrets, or new ones if it never had any.
func (f *folder) loadOrCreate(c *cluster.Cluster) (s *secrets, created bool, err error) {
	s, err = loadSecrets(f.Dir, f.keys)
	if !errors.Is(err, fs.ErrNotExist) {
		return s, false, err
	}
	if len(f.allKits()) > 0 {
		return nil, false, fmt.Errorf("%s has kits but no %s, and new CAs would not fit the cluster\n"+
			"put that file back, or rebuild it from a control plane's kit with `nodeinstall site recover KIT -o %[1]s`",
			f.Dir, secretsFile)
	}
	s, err = newSecrets(c)
	return s, true, err
}

func (f *folder) kitsDir() string { return find(f.Dir, "kits") }

// stageDir is where the kits of a stage of CA rotation are kept.
func (f *folder) stageDir(stage int) string {
	return find(find(f.Dir, "rotation"), fmt.Sprintf("stage-%d", stage))
}

// allKits returns the paths of the current kits and of every stage's.
func (f *folder) allKits() []string {
	paths := slices.Sorted(maps.Values(kitFiles(f.kitsDir())))
	for stage := 1; stage <= stages; stage++ {
		paths = append(paths, slices.Sorted(maps.Values(kitFiles(f.stageDir(stage))))...)
	}
	for epoch := 1; len(kitFiles(f.keyStageDir(epoch))) > 0; epoch++ {
		paths = append(paths, slices.Sorted(maps.Values(kitFiles(f.keyStageDir(epoch))))...)
	}
	return paths
}

// find returns the path of name in dir. A copy from a FAT stick may have its
// names in upper case, and must not be taken for an empty folder.
func find(dir, name string) string {
	exact := filepath.Join(dir, name)
	if _, err := os.Lstat(exact); err == nil {
		return exact
	}
	others := spellings(dir, name)
	if len(others) == 0 {
		return exact
	}
	return others[0]
}

// spellings returns the paths in dir that are name in any letter case.
func spellings(dir, name string) []string {
	entries, _ := os.ReadDir(filepath.Clean(dir))
	var paths []string
	for _, e := range entries {
		if strings.EqualFold(e.Name(), name) {
			paths = append(paths, filepath.Join(dir, e.Name()))
		}
	}
	return paths
}

func checkOneSite(dir string) error {
	paths := spellings(dir, secretsFile)
	if len(paths) < 2 {
		return nil
	}
	return fmt.Errorf("%s and %s differ only in letter case, and may be two sites\n"+
		"move the one that the cluster does not use to another folder, with its kits", paths[0], paths[1])
}

// KitFile returns the path of a node's current kit in a site folder, in whatever letter case it has.
func KitFile(dir, node string) string {
	return find(find(dir, "kits"), node+".kit")
}

// kitFiles returns the kits in dir by their nodes' names.
func kitFiles(dir string) map[string]string {
	entries, _ := os.ReadDir(dir)
	paths := map[string]string{}
	for _, e := range entries { // They are sorted, so a name in lower case wins.
		node, isKit := strings.CutSuffix(strings.ToLower(e.Name()), ".kit")
		if isKit && !strings.HasPrefix(node, ".") { // macOS adds "._" files to a stick.
			paths[node] = filepath.Join(dir, e.Name())
		}
	}
	return paths
}

// isSealed reports whether path is an encrypted file.
func isSealed(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, 64))
	return seal.Sealed(start)
}
