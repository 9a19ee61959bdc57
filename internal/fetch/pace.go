package fetch

import (
	"context"
	"sync"
	"time"

	"github.com/kubeferry/kubeferry/internal/parallel"
)

const (
	firstGap = 250 * time.Millisecond
	maxGap   = 5 * time.Second
	minGap   = 10 * time.Millisecond
)

// pace spaces out all requests to a host that has answered 429. If each request
// backed off alone, the others would use up the allowance that it waits for.
type pace struct {
	mu   sync.Mutex
	gap  time.Duration // between requests
	next time.Time     // when the next may start
	// round counts slowdowns. Requests that were in flight together cause only one.
	round int
	// refusals counts the rounds since the host last served a request.
	refusals int
}

// wait returns when a request may start, with the round that it belongs to.
func (p *pace) wait(ctx context.Context) (round int, err error) {
	for {
		round, pause := p.take()
		if pause <= 0 {
			return round, nil
		}
		if !parallel.Sleep(ctx, pause) {
			return 0, ctx.Err()
		}
	}
}

func (p *pace) take() (round int, pause time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	pause = time.Until(p.next)
	if pause <= 0 {
		p.next = time.Now().Add(p.gap)
	}
	return p.round, pause
}

// refused slows down, and reports whether another try is worth it.
func (p *pace) refused(round int, retryAfter time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if round == p.round {
		p.round++
		p.refusals++
		p.gap = min(max(2*p.gap, firstGap), maxGap)
	}
	if p.refusals >= maxAttempts { // A quota is used up, so let the waiting requests fail at once too.
		p.gap, p.next = 0, time.Time{}
		return false
	}
	if next := time.Now().Add(max(p.gap, retryAfter)); next.After(p.next) {
		p.next = next
	}
	return true
}

// served speeds up again.
func (p *pace) served() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusals = 0
	p.gap -= p.gap / 5
	if p.gap < minGap {
		p.gap = 0
	}
}
