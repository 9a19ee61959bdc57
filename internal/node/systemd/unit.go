// Package systemd writes units and drives them over D-Bus.
package systemd

import (
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"
)

// Section is one [Name] of a unit file, with its Key=Value lines.
type Section struct {
	Name  string
	Lines []string
}

// Serialize returns a unit file.
func Serialize(sections ...Section) []byte {
	var options []*unit.UnitOption
	for _, s := range sections {
		for _, line := range s.Lines {
			key, value, _ := strings.Cut(line, "=")
			options = append(options, unit.NewUnitOption(s.Name, key, value))
		}
	}
	data, _ := io.ReadAll(unit.Serialize(options)) // It reads from memory.
	return data
}

// Quote keeps text one word of a setting, with no specifier expanded.
func Quote(word string) string {
	word = strings.ReplaceAll(word, "%", "%%")
	if word != "" && !strings.ContainsAny(word, " \t\n\"'\\;") {
		return word
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(word) + `"`
}

// CommandLine words a command for ExecStart, one argument to a line.
func CommandLine(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = strings.ReplaceAll(Quote(word), "$", "$$")
	}
	return strings.Join(quoted, " \\\n  ")
}

// Unquote is the inverse of Quote.
func Unquote(word string) string {
	if plain, err := strconv.Unquote(word); err == nil {
		word = plain
	}
	return strings.ReplaceAll(word, "%%", "%")
}

var execStart = regexp.MustCompile(`(?m)^\s*ExecStart\s*=`)

// ReplacesCommand reports whether a drop-in runs another command than its unit's.
func ReplacesCommand(dropIn string) bool { return execStart.MatchString(dropIn) }
