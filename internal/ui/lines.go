package ui

import (
	"fmt"
	"io"
	"sync/atomic"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// Lines shows what each of several named things is doing: a live line for each
// on a terminal that has room, and a log with their names in front elsewhere.
type Lines struct {
	printer *Printer
	names   []string
	latest  []atomic.Value
	live    *mpb.Progress
	bars    []*mpb.Bar
}

// Lines starts the display. Close it before printing anything else.
func (p *Printer) Lines(names []string) *Lines {
	l := &Lines{printer: p, names: names, latest: make([]atomic.Value, len(names))}
	f, rows := p.terminal()
	if rows <= len(names) {
		return l
	}
	l.live = mpb.New(mpb.WithOutput(f))
	for i, name := range names {
		l.latest[i].Store("")
		bar, _ := l.live.Add(0, mpb.BarFillerFunc(func(w io.Writer, s decor.Statistics) error {
			_, err := fmt.Fprintf(w, "%.*s", max(0, s.AvailableWidth), l.latest[i].Load())
			return err
		}), mpb.PrependDecorators(decor.Name(name, decor.WCSyncWidthR))) // It fails only after Wait.
		l.bars = append(l.bars, bar)
	}
	return l
}

// Set shows the latest of the thing with an index.
func (l *Lines) Set(i int, text string) {
	if l.latest[i].Store(text); l.live == nil {
		l.printer.Linef("%s: %s", l.names[i], text)
	}
}

// Close takes the live lines off the screen.
func (l *Lines) Close() {
	for _, bar := range l.bars {
		bar.Abort(true)
	}
	if l.live != nil {
		l.live.Wait()
	}
}
