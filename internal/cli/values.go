package cli

import (
	"errors"
	"strings"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
)

var errEmpty = errors.New("it is empty")

// NotEmpty is the value of a flag that may be left out but not empty: with an
// unset variable, --key "$KEY" must not quietly mean no key.
type NotEmpty string

// Type names the value in a command's help.
func (*NotEmpty) Type() string { return "string" }

func (v *NotEmpty) String() string { return string(*v) }

// Set takes the flag's text.
func (v *NotEmpty) Set(text string) error {
	if text == "" {
		return errEmpty
	}
	*v = NotEmpty(text)
	return nil
}

// Names is a list with commas that may be left out but not empty, since no names means all.
type Names []string

// Type names the value in a command's help.
func (*Names) Type() string { return "names" }

func (v *Names) String() string { return strings.Join(*v, ",") }

// Set adds the flag's names.
func (v *Names) Set(text string) error {
	if text == "" {
		return errEmpty
	}
	*v = append(*v, strings.Split(text, ",")...)
	return nil
}

// OutputFile is the name of a file that a command will replace.
type OutputFile string

// Type names the value in a command's help.
func (*OutputFile) Type() string { return "file" }

func (v *OutputFile) String() string { return string(*v) }

// Set takes the flag's text.
func (v *OutputFile) Set(text string) error {
	if atomicfile.IsSpecial(text) {
		return errors.New("it is a device or a pipe, which a new file would replace; name a file")
	}
	*v = OutputFile(text)
	return nil
}
