// Package virtualip has one control plane with a ready API server hold api.virtualIP.
//
// The holder rewrites a key in etcd, and keeps the address for a term from when it sent a write that went through.
// Another takes over by a compare-and-swap, once the last write is older than a term by its own clock. So the
// holder has let go first, and no two clocks need to agree. The key has no lease: a new etcd leader would extend
// that, to over five seconds in all, and a holder could not outlast an election on a shorter one.
//
// The link is a second witness: nobody adds an address that another host answers for. That covers what etcd
// cannot, which is a stranger, a restore that takes the key back, and an etcd that is full.
package virtualip

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/ui"
)

// A takeover needs at most interval + vacancy + arp.ProbeTime, and a read and a write. See docs/api-access.md.
const (
	interval = 500 * time.Millisecond
	// term outlasts an election in etcd, which takes up to two seconds.
	term = 3 * time.Second
	// slack is how far the kernel's lifetime, which is in whole seconds, may reach past the term.
	slack = 250 * time.Millisecond
	// vacancy is how long after the holder's last write another may take over.
	vacancy = term + 2*slack
	// stagger keeps the control planes apart while etcd is full, and cannot choose between them.
	stagger = 1500 * time.Millisecond

	// A new holder announces itself in every round for a while, and then now and again for any host that missed it.
	eagerness  = 2 * time.Second
	reannounce = 10 * time.Second
)

// register is the key in etcd.
type register interface {
	// read needs a quorum. It returns "" if the key does not exist.
	read(ctx context.Context) (string, error)
	swap(ctx context.Context, old, value string) error
	// rank is the node's place among the control planes, from zero.
	rank() int
}

// link is the address on the node's network.
type link interface {
	// free says why the node must not add it.
	free(ctx context.Context) error
	hold(lifetime time.Duration) error
	announce() error
	drop() error
}

var (
	errExpired = errors.New("etcd did not confirm this node's claim in time")
	errOusted  = errors.New("etcd has another claim to it")
	errStopped = errors.New("the service is stopping")
)

// candidate is one control plane's part in the election.
type candidate struct {
	register register
	link     link
	// unready says why the node's API server is not ready.
	unready func() error
	out     *ui.Printer

	node, run string
	started   time.Time

	seen sighting
	// until is the end of the term. It is zero unless the node holds the address.
	until            time.Time
	taken, announced time.Time
	// heard is true if the address was in use after the last claim had run out,
	// and quietSince is the first of the probes in a row that nobody has answered.
	heard      bool
	quietSince time.Time
}

func newCandidate(node string, r register, l link, unready func() error, out *ui.Printer) *candidate {
	return &candidate{
		register: r, link: l, unready: unready, out: out, node: node, run: rand.Text()[:8], started: time.Now(),
	}
}

// serve takes part until ctx ends. wake starts a round early.
func (c *candidate) serve(ctx context.Context, wake <-chan struct{}) {
	logged := ""
	for ctx.Err() == nil {
		next := time.Now().Add(interval)
		if err := c.round(ctx); err == nil {
			logged = ""
		} else if err.Error() != logged && ctx.Err() == nil {
			logged = err.Error()
			c.out.Linef("%s", logged)
		}
		select {
		case <-time.After(c.pause(next)):
		case <-wake:
		case <-ctx.Done():
		}
	}
	_ = c.resign(context.WithoutCancel(ctx), errStopped)
}

// pause is the time to the next round, or to the end of a claim if that comes first.
func (c *candidate) pause(next time.Time) time.Duration {
	if c.holds() {
		return min(time.Until(next), time.Until(c.until))
	}
	if left := time.Until(c.seen.sentBy.Add(vacancy)); left > 0 {
		return min(time.Until(next), left)
	}
	return time.Until(next)
}

func (c *candidate) holds() bool { return !c.until.IsZero() }

func (c *candidate) isOwn(value string) bool { return parseClaim(value).run == c.run }

func (c *candidate) round(ctx context.Context) error {
	unready := c.unready()
	if unready != nil {
		c.drop(unready)
	}
	if !time.Now().Before(c.until) {
		c.drop(errExpired)
	}
	if c.holds() { // A silent etcd must not keep it past its term.
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, c.until)
		defer cancel()
	}
	quietSince := c.quietSince
	c.quietSince = time.Time{}
	changed, err := c.look(ctx)
	own := c.isOwn(c.seen.value)
	switch {
	case err != nil:
		return cmp.Or(unready, err)
	case unready != nil:
		c.release(ctx)
		return unready
	case c.holds() && (own || !changed):
		return c.renew(ctx)
	case c.holds():
		c.drop(errOusted)
	case own || c.seen.value == released || time.Since(c.seen.sentBy) >= vacancy:
		return c.take(ctx, quietSince)
	}
	return nil
}

// look reads the key.
func (c *candidate) look(ctx context.Context) (changed bool, err error) {
	value, err := c.register.read(ctx)
	if err != nil || value == c.seen.value && !c.seen.at.IsZero() {
		return false, err
	}
	if holder := parseClaim(value).node; holder != parseClaim(c.seen.value).node && holder != "" {
		c.out.Linef("the latest claim is that of %s", holder)
	}
	c.seen = c.seen.then(value, time.Now())
	c.heard = false
	return true, nil
}

// write puts a new claim in the place of the value that was last seen.
func (c *candidate) write(ctx context.Context) (sent time.Time, err error) {
	sent = time.Now()
	return sent, c.register.swap(ctx, c.seen.value, claim{c.node, c.run, sent.Sub(c.started)}.String())
}

// confirm holds the address on a claim that is seen to have gone through. Its write may have timed out.
func (c *candidate) confirm() error {
	if !c.isOwn(c.seen.value) {
		return nil
	}
	return c.hold(c.started.Add(parseClaim(c.seen.value).sent))
}

func (c *candidate) renew(ctx context.Context) error {
	if err := c.confirm(); err != nil {
		return c.resign(ctx, err)
	}
	sent, err := c.write(ctx)
	if errors.Is(err, etcd.ErrFull) { // It has a quorum, and takes nobody else's claim either.
		if err := c.link.free(ctx); err != nil {
			return c.resign(ctx, err)
		}
		return cmp.Or(c.holdOrResign(ctx, sent), err)
	}
	if err != nil {
		return err
	}
	return c.holdOrResign(ctx, sent)
}

func (c *candidate) take(ctx context.Context, quietSince time.Time) error {
	if err := c.link.free(ctx); err != nil {
		c.heard = true
		return err
	}
	c.quietSince = cmp.Or(quietSince, time.Now())
	quiet := time.Since(c.quietSince)
	if c.heard && quiet < vacancy { // Whoever held it without a claim may only be cut off.
		return nil
	}
	if err := c.confirm(); err != nil {
		return c.resign(ctx, err)
	}
	sent, err := c.write(ctx)
	if errors.Is(err, etcd.ErrFull) && quiet >= vacancy+stagger*time.Duration(c.register.rank()) {
		err = nil
	}
	if errors.Is(err, etcd.ErrConflict) {
		return nil
	}
	if err != nil {
		return err
	}
	return c.holdOrResign(ctx, sent)
}

// hold has the address until a term after a write was sent. The kernel removes it if this process cannot.
func (c *candidate) hold(sent time.Time) error {
	until := sent.Add(term)
	lifetime := (time.Until(until) + slack).Truncate(time.Second)
	if lifetime < time.Second || !until.After(c.until) {
		return nil
	}
	if err := c.link.hold(lifetime); err != nil {
		return err
	}
	if !c.holds() {
		c.taken = time.Now()
		c.out.Linef("took the virtual IP")
	}
	c.until = until
	if time.Since(c.taken) > eagerness && time.Since(c.announced) < reannounce {
		return nil
	}
	c.announced = time.Now()
	return c.link.announce()
}

func (c *candidate) holdOrResign(ctx context.Context, sent time.Time) error {
	if err := c.hold(sent); err != nil {
		return c.resign(ctx, err)
	}
	return nil
}

// resign leaves the address to the others, and returns why.
func (c *candidate) resign(ctx context.Context, why error) error {
	c.drop(why)
	if _, err := c.look(ctx); err == nil {
		c.release(ctx)
	}
	return why
}

// release spares the others their wait. The address must have been dropped.
func (c *candidate) release(ctx context.Context) {
	if c.isOwn(c.seen.value) {
		_ = c.register.swap(ctx, c.seen.value, released) // If it fails, they only take longer.
	}
}

func (c *candidate) drop(why error) {
	if !c.holds() {
		return
	}
	c.until = time.Time{}
	if err := c.link.drop(); err != nil {
		c.out.Linef("%v; it expires by itself", err)
	}
	c.out.Linef("gave up the virtual IP: %v", why)
}
