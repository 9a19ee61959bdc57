package strictyaml

import (
	"bytes"
	"fmt"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// checkEncoding refuses text that is neither UTF-8 nor UTF-16 with a byte order
// mark. The YAML parser refuses it too, but speaks of octets and gives no line.
func checkEncoding(data []byte) error {
	decoder := transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator)
	valid, _, err := transform.Bytes(decoder, data)
	if err != nil {
		line := 1 + bytes.Count(valid, []byte("\n"))
		return fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", line)
	}
	return nil
}
