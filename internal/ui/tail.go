package ui

import (
	"fmt"
	"strings"
)

// Tail returns the last n lines of text, each cut to a readable length.
func Tail(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	lines = lines[max(0, len(lines)-n):]
	for i, line := range lines {
		lines[i] = fmt.Sprintf("%.500s", line)
	}
	return strings.Join(lines, "\n")
}
