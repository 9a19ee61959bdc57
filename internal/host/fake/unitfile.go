package fake

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/shlex"

	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
)

// unitFile is what systemd reads of a unit.
type unitFile struct {
	pre              [][]string
	start, post      []string
	flags            flags
	environmentFiles []string
	wants            []string
	restart          bool
	dropIns          []string
}

func parseUnitFile(data []byte) *unitFile {
	f := &unitFile{}
	for line := range strings.Lines(strings.ReplaceAll(string(data), "\\\n", " ")) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		switch key {
		case "ExecStartPre":
			f.pre = append(f.pre, commandWords(value))
		case "ExecStart":
			f.start = commandWords(value)
		case "ExecStartPost":
			f.post = commandWords(value)
		case "EnvironmentFile":
			f.environmentFiles = append(f.environmentFiles, value)
		case "Wants":
			f.wants = append(f.wants, strings.Fields(value)...)
		case "Restart":
			f.restart = value == "always"
		}
	}
	f.flags = parseFlags(f.start)
	return f
}

var unescapeSpecifiers = strings.NewReplacer("$$", "$", "%%", "%")

func commandWords(line string) []string {
	words, _ := shlex.Split(unescapeSpecifiers.Replace(line)) // A malformed command is no command, and fails to start.
	return words
}

// loadUnit reads a unit with its drop-ins, of which only ExecStart counts. It returns nil if there is none.
func (m *Machine) loadUnit(name string) *unitFile {
	f := memfs.Parse(m.disk, unitDir+name, parseUnitFile)
	if f == nil {
		return nil
	}
	for _, file := range m.disk.Files(unitDir + name + ".d") {
		f = new(*f)
		f.dropIns = append(slices.Clip(f.dropIns), file)
		if dropIn := memfs.Parse(m.disk, file, parseUnitFile); len(dropIn.start) > 0 {
			f.start = dropIn.start
			f.flags = dropIn.flags
		}
	}
	return f
}

// environment reads a unit's environment files. A later one overrides an earlier.
func (m *Machine) environment(f *unitFile) (map[string]string, error) {
	variables := map[string]string{}
	for _, entry := range f.environmentFiles {
		file, optional := strings.CutPrefix(entry, "-")
		if !optional && !m.disk.Exists(file) {
			return nil, fmt.Errorf("failed to load environment file %s", file)
		}
		for line := range strings.Lines(m.disk.Text(file)) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
			variables[name] = value
		}
	}
	return variables, nil
}

// runHook runs the command of ExecStartPre or ExecStartPost.
func (m *Machine) runHook(args []string) error {
	switch {
	case len(args) == 0, args[0] == "-/sbin/swapoff", args[0] == "-+/bin/chown":
		return nil
	case len(args) == 3 && strings.TrimPrefix(args[0], "+") == "/bin/rm" && args[1] == "-f":
		m.disk.Delete(args[2])
		return nil
	case len(args) >= 3 && args[0] == "/bin/sh" && args[1] == "-c":
		return m.runShell(args[2], args[3:])
	}
	panic(fmt.Sprintf("the fake systemd cannot run %q", args))
}

// runShell knows one form of script: tests joined by ||, and last a complaint that exits.
func (m *Machine) runShell(script string, parameters []string) error {
	for i, value := range parameters {
		script = strings.ReplaceAll(script, "$"+strconv.Itoa(i), value)
	}
	for alternative := range strings.SplitSeq(script, " || ") {
		command, rest, _ := strings.Cut(alternative, ` "`)
		operand, rest, _ := strings.Cut(rest, `"`)
		switch {
		case command == "test -d" && m.disk.IsDir(operand), command == "test -e" && m.disk.Exists(operand),
			command == "test ! -e" && !m.disk.Exists(operand):
			return nil
		case command == "{ echo" && rest == "; exit 1; }":
			return errors.New(operand)
		case !slices.Contains([]string{"test -d", "test -e", "test ! -e"}, command):
			panic(fmt.Sprintf("the fake shell cannot run %q", alternative))
		}
	}
	return errors.New("exit status 1")
}
