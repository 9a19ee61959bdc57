package ui

import (
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// Meter counts the bytes written to it towards a total.
type Meter struct {
	printer *Printer
	title   string
	total   int64
	bar     *mpb.Bar

	mu      sync.Mutex
	done    int64
	printed time.Time
}

// Meter starts showing a transfer.
func (p *Printer) Meter(title string, total int64) *Meter {
	bar := p.addBar(title, total, decor.CountersKiloByte("% .0f of % .0f"))
	return &Meter{printer: p, title: title, total: total, bar: bar, printed: time.Now()}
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
func (m *Meter) Close() { m.printer.removeBar(m.bar) }
