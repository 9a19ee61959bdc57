package virtualip

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/arp"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/ui"
)

const latency = 5 * time.Millisecond

// site is three control planes on a link, and an etcd. It fails the test if two ever have the address.
type site struct {
	t      *testing.T
	planes []*plane

	mu    sync.Mutex
	value string
	// electing is until when etcd has no leader, and commit how long a write takes.
	electing       time.Time
	commit         time.Duration
	full, stranger bool
	// takes counts the times that the address was added.
	takes int
}

// plane is the register and the link of one candidate.
type plane struct {
	*site
	index int
	stop  func()
	wake  chan struct{}

	off, cutOff, noEtcd, notReady, cannotHold bool
	frozen, expires                           time.Time
}

// onSite runs a test once the address has a holder. The phase moves the test against the candidates' rounds.
func onSite(t *testing.T, test func(s *site, holder *plane)) {
	for phase := time.Duration(0); phase < interval; phase += 70 * time.Millisecond {
		synctest.Test(t, func(t *testing.T) {
			s := &site{t: t, commit: latency}
			for i := range 3 {
				s.planes = append(s.planes, &plane{site: s, index: i, wake: make(chan struct{}, 1)})
			}
			for _, p := range s.planes {
				p.start()
				time.Sleep(130 * time.Millisecond)
			}
			holder := s.await(5*time.Second, nil)
			time.Sleep(5*time.Second + phase)
			test(s, holder)
		})
	}
}

func (p *plane) start() {
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { newCandidate(fmt.Sprint("cp", p.index), p, p, p.unready, ui.New(nil)).serve(ctx, p.wake) })
	p.stop = func() {
		cancel()
		serving.Wait()
	}
	p.t.Cleanup(p.stop)
}

func (s *site) with(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (p *plane) has() bool { return !p.off && time.Now().Before(p.expires) }

func (s *site) holder() (holder *plane) {
	s.with(func() {
		for _, p := range s.planes {
			if p.has() {
				holder = p
			}
		}
	})
	return holder
}

// await returns the holder, which must be there within a limit and must not be old.
func (s *site) await(limit time.Duration, old *plane) *plane {
	s.t.Helper()
	for start := time.Now(); time.Since(start) <= limit; time.Sleep(20 * time.Millisecond) {
		if p := s.holder(); p != nil && p != old {
			return p
		}
	}
	s.t.Fatalf("nobody took the address within %s", limit)
	return nil
}

// keeps checks that the address stays with a holder, or with nobody, without a break.
func (s *site) keeps(holder *plane, d time.Duration) {
	s.t.Helper()
	var before, after int
	s.with(func() { before = s.takes })
	time.Sleep(d)
	s.with(func() { after = s.takes })
	if after != before || s.holder() != holder {
		s.t.Errorf("the address did not stay where it was, and was taken %d times", after-before)
	}
}

func (p *plane) unready() (err error) {
	p.with(func() {
		if p.notReady {
			err = errors.New("not ready")
		}
	})
	return err
}

func (p *plane) thaw() {
	var until time.Time
	p.with(func() { until = p.frozen })
	time.Sleep(time.Until(until))
}

// reach waits for a leader. A write that was sent to none is lost.
func (p *plane) reach(ctx context.Context, retries bool) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	p.thaw()
	for ctx.Err() == nil {
		time.Sleep(latency)
		var reached bool
		p.with(func() { reached = !p.off && !p.cutOff && !p.noEtcd && time.Now().After(p.electing) })
		if reached {
			return nil
		}
		if !retries {
			<-ctx.Done()
		}
	}
	return etcd.ErrNoQuorum
}

func (p *plane) read(ctx context.Context) (value string, err error) {
	err = p.reach(ctx, true)
	p.with(func() { value = p.value })
	return value, err
}

func (p *plane) swap(ctx context.Context, old, value string) (err error) {
	if err := p.reach(ctx, false); err != nil {
		return err
	}
	var commit time.Duration
	p.with(func() { commit = p.commit })
	time.Sleep(commit)
	p.with(func() {
		switch {
		case p.full:
			err = etcd.ErrFull
		case p.value != old:
			err = etcd.ErrConflict
		default:
			p.value = value
		}
	})
	if commit >= requestTimeout {
		return etcd.ErrNoQuorum
	}
	return err
}

func (p *plane) rank() int { return p.index }

func (p *plane) free(context.Context) (err error) {
	time.Sleep(arp.ProbeTime)
	p.with(func() {
		for _, other := range p.planes {
			if p.stranger || other != p && other.has() && other.cutOff == p.cutOff {
				err = errors.New("in use")
			}
		}
	})
	return err
}

func (p *plane) hold(lifetime time.Duration) (err error) {
	p.with(func() {
		if p.cannotHold {
			err = errors.New("not permitted")
			return
		}
		for _, other := range p.planes {
			if other != p && other.has() && !p.off {
				p.t.Errorf("cp%d took the address while cp%d had it", p.index, other.index)
			}
		}
		if !p.has() {
			p.takes++
		}
		p.expires = time.Now().Add(lifetime + slack) // The kernel rounds its timer up.
	})
	return err
}

func (p *plane) announce() error { return nil }

func (p *plane) drop() error {
	p.with(func() { p.expires = time.Time{} })
	return nil
}
