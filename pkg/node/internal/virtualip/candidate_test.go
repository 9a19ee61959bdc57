package virtualip

import (
	"net/netip"
	"testing"
	"time"
)

// The clock of these tests is simulated, so their limits are those of the protocol and not of the machine.
const (
	promise  = 5 * time.Second
	election = 2 * time.Second
)

func TestTheAddressMovesInTimeAndNeverHasTwoHolders(t *testing.T) {
	for name, accident := range map[string]func(*plane){
		"a power cut": func(p *plane) { p.off = true },
		"a power cut of etcd's leader": func(p *plane) {
			p.off = true
			p.electing = time.Now().Add(election)
		},
		"a cut cable":      func(p *plane) { p.cutOff = true },
		"no way to etcd":   func(p *plane) { p.noEtcd = true },
		"a frozen process": func(p *plane) { p.frozen = time.Now().Add(10 * time.Second) },
		"frozen and cut off": func(p *plane) {
			p.frozen = time.Now().Add(10 * time.Second)
			p.cutOff = true
		},
		"a kernel that refuses": func(p *plane) { p.cannotHold = true },
	} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(s *site, holder *plane) {
				s.with(func() { accident(holder) })
				next := s.await(promise, holder)
				s.with(func() { holder.cutOff = false })
				s.keeps(next, 12*time.Second)
			})
		})
	}
}

func TestAPlannedStopMovesItBeforeTheAPIServerEnds(t *testing.T) {
	onSite(t, func(s *site, holder *plane) {
		s.with(func() { holder.notReady = true })
		holder.wake <- struct{}{}
		next := s.await(time.Second, holder)
		next.stop()
		if last := s.await(time.Second, next); last == holder {
			s.t.Error("a node whose API server is not ready took it")
		}
	})
}

func TestAHolderOutlastsAnElectionAndSlowWrites(t *testing.T) {
	onSite(t, func(s *site, holder *plane) {
		s.with(func() { s.electing = time.Now().Add(election - 100*time.Millisecond) })
		s.keeps(holder, 10*time.Second)
		s.with(func() { s.commit = requestTimeout })
		s.keeps(holder, 10*time.Second)
	})
}

func TestNobodyHoldsItWithoutAQuorum(t *testing.T) {
	onSite(t, func(s *site, _ *plane) {
		s.with(func() { s.electing = time.Now().Add(10 * time.Second) })
		time.Sleep(term)
		s.keeps(nil, 6*time.Second)
		s.await(3*time.Second, nil)
	})
}

func TestAFullEtcdNeitherTakesTheAddressNorPinsIt(t *testing.T) {
	onSite(t, func(s *site, holder *plane) {
		s.with(func() { s.full = true })
		s.keeps(holder, 10*time.Second)
		s.with(func() { holder.cutOff = true })
		next := s.await(8*time.Second, holder)
		s.with(func() { holder.cutOff = false })
		s.keeps(next, 10*time.Second)
		s.with(func() { s.full = false })
		s.keeps(next, 10*time.Second)
	})
}

func TestAHolderThatIsCutOffAsEtcdGetsRoomIsWaitedFor(t *testing.T) {
	onSite(t, func(s *site, holder *plane) {
		s.with(func() { s.full = true })
		time.Sleep(6 * time.Second)
		s.with(func() {
			s.full = false
			holder.cutOff = true
		})
		s.await(promise, holder)
	})
}

func TestARestoreThatTakesTheKeyBackLeavesOneHolder(t *testing.T) {
	for _, restored := range []string{"", released, "cp9 OLD 12", "from a later release"} {
		onSite(t, func(s *site, _ *plane) {
			s.with(func() { s.value = restored })
			time.Sleep(promise)
			s.keeps(s.await(0, nil), 5*time.Second)
		})
	}
}

func TestAStrangersAddressIsNotTaken(t *testing.T) {
	onSite(t, func(s *site, holder *plane) {
		s.with(func() { s.stranger = true })
		holder.stop()
		s.keeps(nil, 10*time.Second)
		s.with(func() { s.stranger = false })
		s.await(promise, nil)
	})
}

func TestAClaimThatIsSeenLateIsDatedByTheOneBefore(t *testing.T) {
	start := time.Now()
	first := sighting{}.then("cp1 A 1000", start)
	for value, want := range map[string]time.Duration{
		"cp1 A 1500": 500 * time.Millisecond,
		"cp1 A 9000": election,
		"cp1 A 500":  election,
		"cp1 B 1500": election,
		"unreadable": election,
	} {
		if got := first.then(value, start.Add(election)).sentBy.Sub(start); got != want {
			t.Errorf("%q was sent by %s, want %s", value, got, want)
		}
	}
}

func TestOnlyAHostsAddressFitsASubnet(t *testing.T) {
	for _, test := range []struct {
		subnet, address string
		want            bool
	}{
		{"192.0.2.0/24", "192.0.2.100", true},
		{"192.0.2.0/23", "192.0.2.255", true},
		{"192.0.2.0/24", "192.0.2.255", false},
		{"192.0.2.0/24", "192.0.2.0", false},
		{"192.0.2.0/26", "192.0.2.100", false},
		{"192.0.2.1/32", "192.0.2.1", false},
	} {
		if got := isHostOf(netip.MustParsePrefix(test.subnet), netip.MustParseAddr(test.address)); got != test.want {
			t.Errorf("%s in %s: got %t", test.address, test.subnet, got)
		}
	}
}

func FuzzParseClaim(f *testing.F) {
	for _, seed := range []string{"", released, "cp1 A 1500", "cp1 A -1", "cp1 A 9223372036854775807", "a b 1 more"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		c := parseClaim(value)
		if c.sent < 0 || parseClaim(c.String()) != c {
			t.Errorf("%q gives %+v", value, c)
		}
	})
}
