// Package version names this release of kubeferry.
package version

import (
	"bytes"
	"regexp"
)

// Number is a constant, not a link-time value, so that every way of building
// the same source gives the same installer and therefore the same archive.
const Number = "0.2.0"

const stampStart = "\x00kubeferry-version="

// Stamp is in the bytes of every kubeferry program from 0.2.0 on. It gives the
// version of a program for another architecture, which cannot be run; Go's own
// build information has none, as reproducible builds leave out the commit.
const Stamp = stampStart + Number + "\x00"

var numberPattern = regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.]+)?$`)

// Read returns the version that is stamped in a program, or "" if none is.
func Read(program []byte) string {
	for {
		_, rest, found := bytes.Cut(program, []byte(stampStart))
		if !found {
			return ""
		}
		number, _, ends := bytes.Cut(rest, []byte{0})
		if ends && numberPattern.Match(number) { // The program also holds stampStart alone, for this function.
			return string(number)
		}
		program = rest
	}
}

// Finder is Read for a program that is written to it in pieces.
type Finder struct {
	Found string
	// tail is enough of the earlier pieces for a stamp that the next one completes.
	tail []byte
}

func (f *Finder) Write(piece []byte) (int, error) {
	const longestStamp = 128
	if f.Found == "" {
		f.tail = append(f.tail, piece...)
		f.Found = Read(f.tail)
		f.tail = append(f.tail[:0], f.tail[max(0, len(f.tail)-longestStamp):]...)
	}
	return len(piece), nil
}
