package ui

import (
	"fmt"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// Steps shows on a terminal how far a list of steps has come. Elsewhere, the steps' own lines must do.
type Steps struct {
	printer *Printer
	total   int
	bar     *mpb.Bar

	mu      sync.Mutex
	number  int
	name    string
	started time.Time
}

// Steps starts showing a list of that many steps.
func (p *Printer) Steps(title string, total int) *Steps {
	s := &Steps{printer: p, total: total, started: time.Now()}
	s.bar = p.addBar(title, int64(total), decor.Any(s.status))
	return s
}

// Next shows that the next step has begun.
func (s *Steps) Next(name string) {
	s.mu.Lock()
	finished := s.number
	s.number++
	s.name = name
	s.started = time.Now()
	s.mu.Unlock()
	if s.bar != nil {
		s.bar.SetCurrent(int64(finished))
	}
}

func (s *Steps) status(decor.Statistics) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprintf("step %d of %d, %s: %s", s.number, s.total, time.Since(s.started).Round(time.Second), s.name)
}

// Close takes the bar off the screen.
func (s *Steps) Close() { s.printer.removeBar(s.bar) }
