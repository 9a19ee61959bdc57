package fake

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
)

// Flags and values with which tests make a program fail.
const (
	// UnknownFlag is refused by every program as it reads its flags.
	UnknownFlag = "no-such-flag"
	// FatalValue is accepted as any flag's value, and then makes the program exit as it starts.
	FatalValue = "fatal-value"
	// SlowlyFatalValue is the same, but the program first works for two seconds.
	SlowlyFatalValue = "slowly-" + FatalValue
)

const slowDeath = 2 * time.Second

// Program is the content of a program's file, and of an image's configuration.
type Program struct {
	Name, Version string
	// Broken makes it exit as it starts, whatever its flags.
	Broken bool `json:",omitempty"`
	// Dropped is a flag that this version no longer knows, and Fatal one that it reads and then exits on.
	Dropped string `json:",omitempty"`
	Fatal   string `json:",omitempty"`
}

// Bytes returns the content.
func (p Program) Bytes() []byte {
	data, _ := json.Marshal(p) // It holds only strings and a bool.
	return data
}

func parseProgram(data []byte) (p Program) {
	_ = json.Unmarshal(data, &p) // Anything else has no name, and cannot be run.
	return p
}

func (m *Machine) program(file string) (Program, error) {
	p := memfs.Parse(m.disk, file, parseProgram)
	if p.Name == "" {
		return p, fmt.Errorf("%s: no such file, or not a program", file)
	}
	return p, nil
}

// flags are a command line's, by their names.
type flags map[string]string

func parseFlags(args []string) flags {
	parsed := flags{}
	for _, arg := range args {
		if flag, is := strings.CutPrefix(arg, "--"); is {
			name, value, _ := strings.Cut(flag, "=")
			parsed[name] = value
		}
	}
	return parsed
}

func (f flags) has(name string) bool {
	_, has := f[name]
	return has
}

func (f flags) withValue(value string) bool {
	for _, v := range f {
		if v == value {
			return true
		}
	}
	return false
}

// refuses says why the program does not get past reading its flags.
func (p Program) refuses(f flags) error {
	for _, name := range []string{UnknownFlag, p.Dropped} {
		switch {
		case !f.has(name):
		case p.Name == "etcd":
			return fmt.Errorf("flag provided but not defined: -%s", name)
		default:
			return fmt.Errorf("unknown flag: --%s", name)
		}
	}
	return nil
}

// fails says why the program exits as it starts.
func (p Program) fails(f flags) error {
	if err := p.refuses(f); err != nil {
		return err
	}
	if p.Broken || f.has(p.Fatal) || f.withValue(FatalValue) {
		return fmt.Errorf("%s %s: failed to start", p.Name, p.Version)
	}
	return nil
}
