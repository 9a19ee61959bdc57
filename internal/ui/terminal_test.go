//go:build unix

package ui

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// onTerminal returns all that a terminal of some height was sent. waitFor returns once it has been sent a text.
func onTerminal(t *testing.T, rows uint16, show func(p *Printer, waitFor func(string))) string {
	t.Setenv("TERM", "xterm")
	screen, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer screen.Close()
	if err := pty.Setsize(terminal, &pty.Winsize{Rows: rows, Cols: 80}); err != nil {
		t.Fatal(err)
	}
	var sent strings.Builder
	show(New(terminal), func(text string) {
		for !strings.Contains(sent.String(), text) {
			if _, err := io.CopyN(&sent, screen, 1); err != nil {
				t.Fatalf("%v, before %q in %q", err, text, &sent)
			}
		}
	})
	_ = terminal.Close()
	_, _ = io.Copy(&sent, screen) // It ends with an error, as the other side is closed.
	return sent.String()
}

func TestATerminalShowsStepsAndBytesAndLosesNoLine(t *testing.T) {
	sent := onTerminal(t, 24, func(p *Printer, waitFor func(string)) {
		steps := p.Steps("load", 2)
		steps.Next("verify")
		steps.Next("import images")
		meter := p.Meter("images", 4000)
		_, _ = meter.Write(make([]byte, 1000))
		p.Linef("line 1")
		waitFor("step 2 of 2")
		waitFor("1 KB of 4 KB")
		_, _ = meter.Write(make([]byte, 3000))
		meter.Close()
		p.Linef("line 2")
		steps.Close()
		p.Linef("line 3")
	})
	for n := 1; n <= 3; n++ {
		if strings.Count(sent, fmt.Sprint("line ", n)) != 1 {
			t.Errorf("line %d is not shown once in %q", n, sent)
		}
	}
	const eraseBelow = "\x1b[J"
	if left := sent[strings.LastIndex(sent, eraseBelow):]; strings.Contains(left, "step") {
		t.Errorf("a bar is left on the screen: %q", left)
	}
}

func TestALongStepStaysApartFromTheTitle(t *testing.T) {
	onTerminal(t, 24, func(p *Printer, waitFor func(string)) {
		steps := p.Steps("load", 1)
		steps.Next(strings.Repeat("long ", 20))
		waitFor("load step 1 of 1")
		steps.Close()
	})
}

func TestAConsoleWithNoSizeGetsPlainLines(t *testing.T) {
	sent := onTerminal(t, 0, func(p *Printer, _ func(string)) {
		steps := p.Steps("load", 1)
		steps.Next("verify")
		p.Linef("a line")
		steps.Close()
	})
	if sent != "a line\r\n" {
		t.Errorf("it was sent %q", sent)
	}
}
