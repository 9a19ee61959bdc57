// Package ui shows progress: bars on a terminal, plain lines elsewhere.
package ui

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

// Printer writes progress. It is safe for concurrent use.
type Printer struct {
	mu sync.Mutex
	w  io.Writer
	// live draws the bars, while there are any.
	live *mpb.Progress
	bars int
}

// New returns a Printer on w, or a silent one if w is nil.
func New(w io.Writer) *Printer {
	if w == nil {
		w = io.Discard
	}
	return &Printer{w: w}
}

// Linef prints one line.
func (p *Printer) Linef(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := p.w
	if p.bars > 0 {
		w = p.live
	}
	fmt.Fprintf(w, format+"\n", args...)
}

// Size words a number of bytes.
func Size(n int64) string { return humanize.Bytes(uint64(max(n, 0))) }

// terminal returns the file that the Printer writes to, if bars can be drawn there.
// A serial console often has no size, and gets plain lines.
func (p *Printer) terminal() (file *os.File, rows int) {
	file, isFile := p.w.(*os.File)
	if !isFile || os.Getenv("TERM") == "dumb" {
		return nil, 0
	}
	_, rows, err := term.GetSize(int(file.Fd()))
	if err != nil || rows == 0 {
		return nil, 0
	}
	return file, rows
}

// addBar shows a bar beneath the lines until removeBar. It returns nil where there is no terminal.
func (p *Printer) addBar(title string, total int64, status decor.Decorator) *mpb.Bar {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bars == 0 {
		file, _ := p.terminal()
		if file == nil {
			return nil
		}
		p.live = mpb.New(mpb.WithOutput(file), mpb.WithWidth(16))
	}
	p.bars++
	name := decor.Name(title + " ") // On a narrow screen, the bar is left out with its margins.
	bar := p.live.AddBar(0, mpb.PrependDecorators(name), mpb.AppendDecorators(status))
	bar.SetTotal(total, false) // A bar that completed by itself could not be taken off the screen.
	return bar
}

func (p *Printer) removeBar(bar *mpb.Bar) {
	if bar == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	bar.Abort(true)
	p.bars--
	if p.bars == 0 {
		p.live.Wait()
	}
}

// Join lists words with commas and no spaces, to fit a table's column.
func Join[S ~string](words []S) string {
	plain := make([]string, len(words))
	for i, w := range words {
		plain[i] = string(w)
	}
	return strings.Join(plain, ",")
}
