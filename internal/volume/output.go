package volume

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
)

// MaxParts is as many parts as three digits can number.
const MaxParts = 999

// Output is a volume of known size being written, at any offset and in any order.
type Output struct {
	name           string
	size, partSize int64
	names          []string
	files          []*atomicfile.File
	hashes         []hash.Hash
	hashed         int64
	buffer         []byte
}

// CheckName refuses a name that a volume cannot have.
func CheckName(name string) error {
	if partSuffix.MatchString(name) {
		return fmt.Errorf("%s would be taken for a part of an archive; choose another name", name)
	}
	info, err := os.Stat(name)
	if name == "" || name == "-" || atomicfile.IsSpecial(name) || err == nil && info.IsDir() {
		return fmt.Errorf("%q is not a file; name the archive itself, as in out/k8s.tar", name)
	}
	return nil
}

// Create starts a volume: one file if partSize is 0. Call Discard when done.
func Create(name string, size, partSize int64) (*Output, error) {
	o := &Output{name: name, size: size, partSize: size, names: []string{name}, buffer: make([]byte, 256<<10)}
	if err := CheckName(name); err != nil {
		return nil, err
	}
	if partSize > 0 {
		count := (size + partSize - 1) / partSize
		if count > MaxParts {
			return nil, fmt.Errorf("that would be %d parts, and the limit is %d; choose a larger size", count, MaxParts)
		}
		o.partSize, o.names = partSize, nil
		for i := range count {
			o.names = append(o.names, PartName(name, i))
		}
	}
	for i, name := range o.names {
		atomicfile.Sweep(name) // What a killed build left may be gigabytes.
		f, err := atomicfile.Create(name, 0o644)
		if err != nil {
			o.Discard()
			return nil, err
		}
		o.files, o.hashes = append(o.files, f), append(o.hashes, sha256.New())
		if err := reserve(f.File, min(o.partSize, size-int64(i)*o.partSize)); err != nil {
			o.Discard()
			return nil, fmt.Errorf("write %s: %w", name, err)
		}
	}
	return o, nil
}

// WriteAt is safe for concurrent use.
func (o *Output) WriteAt(p []byte, offset int64) (int, error) {
	if offset+int64(len(p)) > o.size {
		return 0, errors.New("write past the end of the archive")
	}
	for done := 0; done < len(p); {
		i, at := offset/o.partSize, offset%o.partSize
		n, err := o.files[i].WriteAt(p[done:min(int64(len(p)), int64(done)+o.partSize-at)], at)
		if err != nil {
			return done, fmt.Errorf("write %s: %w", o.names[i], errors.Unwrap(err))
		}
		done, offset = done+n, offset+int64(n)
	}
	return len(p), nil
}

// Settle says that every byte before end is final. Hashing them now, while
// later ones still arrive, leaves little to do at the end.
func (o *Output) Settle(end int64) error {
	for o.hashed < end {
		i, at := o.hashed/o.partSize, o.hashed%o.partSize
		length := min(end-o.hashed, o.partSize-at)
		startWriteback(o.files[i].File, at, length)
		if n, err := io.CopyBuffer(o.hashes[i], io.NewSectionReader(o.files[i], at, length), o.buffer); err != nil || n < length {
			return fmt.Errorf("read back %s: %w", o.names[i], errors.Join(err, io.ErrUnexpectedEOF))
		}
		o.hashed += length
	}
	return nil
}

// Sums returns the finished files' checksums, in sha256sum's format.
func (o *Output) Sums() (sums []byte, err error) {
	if err := o.Settle(o.size); err != nil {
		return nil, err
	}
	for i, name := range o.names {
		sums = fmt.Appendf(sums, "%x  %s\n", o.hashes[i].Sum(nil), filepath.Base(name))
	}
	return sums, nil
}

// Commit puts the files in place and returns their names. Parts left from a
// longer volume of this name go.
func (o *Output) Commit() ([]string, error) {
	for i, f := range o.files { // A full disk must show before any old file is replaced.
		if err := f.Sync(); err != nil {
			return nil, fmt.Errorf("write %s: %w", o.names[i], errors.Unwrap(err))
		}
	}
	for _, f := range o.files {
		if err := f.Commit(); err != nil {
			return nil, err
		}
	}
	stale := int64(len(o.names))
	if o.names[0] == o.name {
		stale = 0
	}
	for os.Remove(PartName(o.name, stale)) == nil {
		stale++
	}
	return o.names, nil
}

// Discard removes whatever was not committed.
func (o *Output) Discard() {
	for _, f := range o.files {
		f.Discard()
	}
}
