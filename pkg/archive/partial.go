package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

// annotationPartial, in index.json, has a digit for each of the root's layers:
// 1 if the archive holds it, 0 if not. The layout follows from it.
const annotationPartial = "io.kubeferry.partial"

// Stream writes the archive to w with only the description, the signature and
// those of the carried blobs that keep accepts. The result has the same digest.
// Open reads it; Verify and Write refuse it unless nothing was left out.
func (b *Bundle) Stream(ctx context.Context, w io.Writer, keep func(Blob) bool) error {
	part := *b
	part.absent = map[Blob]bool{}
	for _, blob := range b.layers()[2:] {
		if !b.Carries(blob) || !keep(blob) {
			part.absent[blob] = true
		}
	}
	for _, f := range part.layout().Frames {
		if err := f.Write(ctx, w, b.openFrame); err != nil {
			return err
		}
	}
	return nil
}

func (b *Bundle) presence() string {
	var digits strings.Builder
	for _, blob := range b.layers() {
		if b.absent[blob] {
			digits.WriteByte('0')
		} else {
			digits.WriteByte('1')
		}
	}
	return digits.String()
}

func (b *Bundle) setPresence(digits string) error {
	layers := b.layers()
	if len(digits) != len(layers) || !strings.HasPrefix(digits, "11") {
		return errors.New("its list of absent blobs is malformed")
	}
	b.absent = map[Blob]bool{}
	for i, blob := range layers[2:] {
		if digits[i+2] == '0' {
			b.absent[blob] = true
		}
	}
	return nil
}

func (b *Bundle) checkWhole() error {
	if len(b.absent) > 0 {
		return fmt.Errorf("the archive is partial: it was cut down for one node and lacks %d blobs; use the archive that it came from", len(b.absent))
	}
	return nil
}
