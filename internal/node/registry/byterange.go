package registry

import (
	"regexp"
	"strconv"
)

// byteRange is the part of a blob that an answer carries.
type byteRange struct {
	start, length int64
	// partial is true if it answers a Range header, even with the whole blob.
	partial bool
}

var rangePattern = regexp.MustCompile(`^bytes=([0-9]*)-([0-9]*)$`)

// parseRange reads a Range header, and reports whether it can be satisfied.
// Anything but a single range of bytes gets the whole blob, as HTTP allows.
func parseRange(header string, size int64) (byteRange, bool) {
	bounds := rangePattern.FindStringSubmatch(header)
	if bounds == nil || size == 0 {
		return byteRange{length: size}, true
	}
	// A bound that is left out gives zero, and one that overflows gives the largest number.
	first, _ := strconv.ParseInt(bounds[1], 10, 64)
	last, _ := strconv.ParseInt(bounds[2], 10, 64)
	switch {
	case bounds[1] == "":
		first = max(size-last, 0)
		last = size - 1
	case bounds[2] == "" || last >= size:
		last = size - 1
	}
	return byteRange{start: first, length: last - first + 1, partial: true}, first <= last
}
