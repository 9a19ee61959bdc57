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
		number, _, _ := bytes.Cut(rest, []byte{0})
		if numberPattern.Match(number) { // The program also holds stampStart alone, for this function.
			return string(number)
		}
		program = rest
	}
}
