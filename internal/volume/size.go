package volume

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
)

// MinPartSize catches a size that was typed without its unit.
const MinPartSize = 4 << 10

// ParseSize reads a part's size, such as 4GB or 700MiB. 4GiB gives one byte
// less, which is the largest file that FAT32 holds.
func ParseSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(strings.TrimSpace(text))
	// The library drops commas, which would make 4,7GB ten times too large.
	if err != nil || strings.Contains(text, ",") || size < MinPartSize || size > math.MaxInt64/(2*MaxParts) {
		return 0, fmt.Errorf("expected a size such as 4GB, 4.7GB or 700MiB, and at least %d bytes", MinPartSize)
	}
	if size == 4<<30 {
		size--
	}
	return int64(size), nil
}
