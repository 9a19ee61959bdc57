package kustomize

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/kubeferry/kubeferry/internal/fetch"
)

// snapshot is the file system that kustomize sees. Folders are the disk's, but
// only a file that the walker has prepared can be read. Paths have no links.
type snapshot struct {
	filesys.FileSystem
	// kustomizations are kept apart, so that no other use of one brings back its remote references.
	kustomizations map[string][]byte
	files          map[string][]byte
	// urls has the URL behind each made-up file name.
	urls map[string]string
}

func newSnapshot() *snapshot {
	return &snapshot{
		FileSystem:     filesys.MakeFsOnDisk(),
		kustomizations: map[string][]byte{},
		files:          map[string][]byte{},
		urls:           map[string]string{},
	}
}

// nameFor makes up the name under which a download appears in a kustomization's folder.
func (s *snapshot) nameFor(url string) string {
	name := fmt.Sprintf("download-%.16x", sha256.Sum256([]byte(url)))
	s.urls[name] = url
	return name
}

// withURLs puts the URLs back into a message of kustomize's.
func (s *snapshot) withURLs(message string) string {
	for name, url := range s.urls {
		message = strings.NewReplacer("./"+name, fetch.Redact(url), name, fetch.Redact(url)).Replace(message)
	}
	return message
}

func (s *snapshot) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	if _, prepared := s.files[path]; prepared {
		return filesys.ConfirmedDir(filepath.Dir(path)), filepath.Base(path), nil
	}
	return s.FileSystem.CleanedAbs(path)
}

func (s *snapshot) ReadFile(path string) ([]byte, error) {
	if data, prepared := s.kustomizations[path]; prepared {
		return data, nil
	}
	if data, prepared := s.files[path]; prepared {
		return data, nil
	}
	return nil, &fs.PathError{Op: "read", Path: path, Err: fs.ErrNotExist}
}
