// Package publish packs the lab's parts the way their makers do: as release
// files with checksums, and as multi-platform images. The same input always
// gives the same bytes.
package publish

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
)

// format is part of every recipe here. Raise it when this package would pack
// the same description differently.
const format = 1

// Entry is a member of a tar archive. A name that ends in a slash is a folder.
type Entry struct {
	Name         string
	Source       string // a file to take the content and mode from
	Text         string // the content, without Source
	Link         string // a symbolic link's target
	Capabilities []byte // the security.capability attribute
	Mode         int64  `json:",omitempty"` // in place of 0755 or 0644
}

func writeTarGz(path string, entries []Entry) (err error) {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	zipped, err := gzip.NewWriterLevel(file, gzip.BestSpeed)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(zipped)
	for _, entry := range entries {
		if err := entry.write(archive); err != nil {
			return fmt.Errorf("pack %s: %w", entry.Name, err)
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}

func (e Entry) write(archive *tar.Writer) error {
	header := &tar.Header{Name: e.Name, Mode: 0o755, ModTime: time.Unix(0, 0)}
	if e.Capabilities != nil {
		header.PAXRecords = map[string]string{"SCHILY.xattr.security.capability": string(e.Capabilities)}
	}
	var content io.Reader = strings.NewReader(e.Text)
	switch {
	case strings.HasSuffix(e.Name, "/"):
		header.Typeflag = tar.TypeDir
	case e.Link != "":
		header.Typeflag, header.Linkname = tar.TypeSymlink, e.Link
	case e.Source == "":
		header.Mode, header.Size = 0o644, int64(len(e.Text))
	default:
		file, err := os.Open(e.Source)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		if info.Mode()&0o100 == 0 {
			header.Mode = 0o644
		}
		header.Size, content = info.Size(), file
	}
	header.Mode = cmp.Or(e.Mode, header.Mode)
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}
