// Package volume reads and writes one run of bytes that is kept as a file, as
// numbered parts of a file, or on a web server.
package volume

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/checksum"
	"github.com/kubeferry/kubeferry/internal/fetch"
)

// Medium reads files by name and offset. A *fetch.Client is one.
type Medium interface {
	Size(ctx context.Context, name string) (int64, error)
	Get(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error)
}

// Disk is the Medium of local files.
type Disk struct{}

// Size returns a file's length.
func (Disk) Size(_ context.Context, name string) (int64, error) {
	info, err := os.Stat(name)
	if err != nil {
		return 0, err
	}
	if !info.Mode().IsRegular() {
		return 0, fmt.Errorf("%s is not a file", name)
	}
	return info.Size(), nil
}

// Get streams part of a file: to its end if length is negative.
func (Disk) Get(_ context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(f, offset, length), f}, nil
}

// The checksum files beside a volume.
const (
	SumsSuffix     = ".sha256"
	PartSumsSuffix = ".parts.sha256"
)

var partSuffix = regexp.MustCompile(`\.\d{3}$`)

// PartName returns the name of a part, counting from 0.
func PartName(name string, i int64) string { return withSuffix(name, fmt.Sprintf(".%03d", i+1)) }

// cutQuery parts a URL from its query, which may hold a token for all the files beside it.
func cutQuery(name string) (file, query string) {
	if i := strings.Index(name, "?"); i >= 0 && strings.Contains(name[:i], "://") {
		return name[:i], name[i:]
	}
	return name, ""
}

func withSuffix(name, suffix string) string {
	file, query := cutQuery(name)
	return file + suffix + query
}

// Volume is a run of bytes open for reading.
type Volume struct {
	medium   Medium
	name     string // without a part's number
	split    bool
	partSize int64
}

// Open finds a volume by its name or by that of its first part.
func Open(ctx context.Context, medium Medium, name string) (*Volume, error) {
	file, query := cutQuery(name)
	v := &Volume{medium: medium, name: partSuffix.ReplaceAllString(file, "") + query}
	v.split = v.name != name
	var err error
	if v.partSize, err = medium.Size(ctx, v.part(0)); errors.Is(err, fs.ErrNotExist) && !v.split {
		if size, partErr := medium.Size(ctx, PartName(name, 0)); partErr == nil {
			v.split, v.partSize, err = true, size, nil
		}
	}
	if err == nil && v.partSize == 0 {
		err = fmt.Errorf("%s is empty; copy it again", v.shown(0))
	}
	return v, err
}

// Name returns the volume's name, without a part's number.
func (v *Volume) Name() string { return v.name }

// PartSize returns the size of the volume's first part, or 0 if it is one file.
func (v *Volume) PartSize() int64 {
	if !v.split {
		return 0
	}
	return v.partSize
}

func (v *Volume) part(i int64) string {
	if v.split {
		return PartName(v.name, i)
	}
	return v.name
}

func (v *Volume) shown(i int64) string {
	if _, local := v.medium.(Disk); !local {
		return path.Base(fetch.Redact(v.part(i)))
	}
	return filepath.Base(v.part(i))
}

// Expect checks the lengths of the files against that of the whole. With an
// error, it returns the offset of the first byte that is not there.
func (v *Volume) Expect(ctx context.Context, total int64) (int64, error) {
	if !v.split {
		return v.partSize, wrongSize(v.shown(0), v.partSize, total)
	}
	if second, err := v.medium.Size(ctx, v.part(1)); err == nil && second > v.partSize && v.partSize < total {
		return v.partSize, wrongSize(v.shown(0), v.partSize, second)
	}
	if total > v.partSize*MaxParts {
		return v.partSize, fmt.Errorf("%s is cut off; copy it again", v.shown(0))
	}
	var errs []error
	first := total
	for i := int64(0); i*v.partSize < total; i++ {
		size, err := v.medium.Size(ctx, v.part(i))
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("part %s is missing; copy it beside the first", v.shown(i))
		} else if err == nil {
			err = wrongSize("part "+v.shown(i), size, min(v.partSize, total-i*v.partSize))
		}
		if err != nil {
			errs, first = append(errs, err), min(first, i*v.partSize+size)
		}
	}
	return first, errors.Join(errs...)
}

func wrongSize(name string, got, want int64) error {
	switch {
	case got < want:
		return fmt.Errorf("%s is cut off: it has %d of %d bytes; copy it again", name, got, want)
	case got > want:
		return fmt.Errorf("%s has %d bytes, expected %d: it is damaged or from another build; copy it again", name, got, want)
	}
	return nil
}

// Section streams length bytes from an offset, across parts.
func (v *Volume) Section(ctx context.Context, offset, length int64) io.ReadCloser {
	return &section{ctx: ctx, v: v, offset: offset, end: offset + length}
}

type section struct {
	ctx                  context.Context
	v                    *Volume
	offset, end, partEnd int64
	part                 io.ReadCloser
}

func (s *section) Read(p []byte) (n int, err error) {
	if s.offset >= s.end {
		return 0, io.EOF
	}
	i := s.offset / s.v.partSize
	if s.part == nil {
		if i > 0 && !s.v.split {
			return 0, io.ErrUnexpectedEOF
		}
		s.partEnd = min(s.end, (i+1)*s.v.partSize)
		if s.part, err = s.v.medium.Get(s.ctx, s.v.part(i), s.offset%s.v.partSize, s.partEnd-s.offset); err != nil {
			return 0, err
		}
	}
	n, err = s.part.Read(p)
	if s.offset += int64(n); s.offset == s.partEnd {
		return n, s.Close()
	}
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("read %s: %w", s.v.shown(i), io.ErrUnexpectedEOF)
	}
	return n, err
}

func (s *section) Close() error {
	if s.part == nil {
		return nil
	}
	defer func() { s.part = nil }()
	return s.part.Close()
}

// Blame names the file to copy again when a range holds wrong bytes. If the
// range spans parts, the checksum file narrows them down.
func (v *Volume) Blame(ctx context.Context, offset, length int64) string {
	if !v.split {
		return v.shown(0)
	}
	sums, _ := v.Beside(ctx, SumsSuffix)
	partSums, _ := v.Beside(ctx, PartSumsSuffix)
	var suspects, guilty []string
	for i := offset / v.partSize; i*v.partSize < offset+length; i++ {
		suspects = append(suspects, v.shown(i))
		want, err := checksum.Find(append(sums, partSums...), v.shown(i))
		if err != nil {
			continue
		}
		if r, err := v.medium.Get(ctx, v.part(i), 0, -1); err == nil {
			if got, _, _ := blob.Sum(ctx, r); got.Encoded() != want {
				guilty = append(guilty, v.shown(i))
			}
			r.Close()
		}
	}
	if len(guilty) > 0 {
		return strings.Join(guilty, " and ")
	}
	return strings.Join(suspects, " or ")
}

// Beside reads a small file that is named after the volume, such as its checksums.
func (v *Volume) Beside(ctx context.Context, suffix string) ([]byte, error) {
	r, err := v.medium.Get(ctx, withSuffix(v.name, suffix), 0, -1)
	if err != nil {
		return nil, err
	}
	return fetch.ReadAll(r, checksum.MaxSize)
}
