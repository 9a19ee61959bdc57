// Package ui shows progress: bars on a terminal, plain lines elsewhere.
package ui

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

// Printer writes progress. It is safe for concurrent use.
type Printer struct {
	mu sync.Mutex
	w  io.Writer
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
	fmt.Fprintf(p.w, format+"\n", args...)
}

// Size words a number of bytes.
func Size(n int64) string { return humanize.Bytes(uint64(max(n, 0))) }

// Meter counts the bytes written to it towards a total.
type Meter struct {
	printer *Printer
	title   string
	total   int64
	bars    *mpb.Progress
	bar     *mpb.Bar

	mu      sync.Mutex
	done    int64
	printed time.Time
}

// Meter starts showing a transfer. Close it before printing anything else.
func (p *Printer) Meter(title string, total int64) *Meter {
	m := &Meter{printer: p, title: title, total: total, printed: time.Now()}
	if f, ok := p.w.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		m.bars = mpb.New(mpb.WithOutput(f), mpb.WithWidth(40))
		m.bar = m.bars.AddBar(total, mpb.BarRemoveOnComplete(),
			mpb.PrependDecorators(decor.Name(title)),
			mpb.AppendDecorators(decor.CountersKiloByte("% .0f / % .0f")))
	}
	return m
}

func (m *Meter) Write(p []byte) (int, error) {
	if m.bar != nil {
		m.bar.IncrBy(len(p))
		return len(p), nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done += int64(len(p))
	if time.Since(m.printed) >= 5*time.Second {
		m.printed = time.Now()
		m.printer.Linef("%s: %s of %s", m.title, Size(m.done), Size(m.total))
	}
	return len(p), nil
}

// Close takes the bar off the screen.
func (m *Meter) Close() {
	if m.bar != nil {
		m.bar.Abort(true)
		m.bars.Wait()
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
