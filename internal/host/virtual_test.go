package host

import (
	"math"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

func TestAVirtualAddressIsToldFromTheHostsOwn(t *testing.T) {
	const forever = math.MaxUint32
	for _, test := range []struct {
		what, address string
		flags, valid  int
		want          bool
	}{
		{"held", "192.0.2.100/32", unix.IFA_F_DEPRECATED, 3, true},
		{"about to expire", "192.0.2.100/32", unix.IFA_F_DEPRECATED, 0, true},
		{"static", "192.0.2.1/32", unix.IFA_F_PERMANENT, forever, false},
		{"static and deprecated", "192.0.2.1/32", unix.IFA_F_PERMANENT | unix.IFA_F_DEPRECATED, forever, false},
		{"a lease that nears its end", "192.0.2.1/32", 0, 3, false},
		{"with a network", "192.0.2.1/24", unix.IFA_F_DEPRECATED, 3, false},
	} {
		a, err := netlink.ParseAddr(test.address)
		if err != nil {
			t.Fatal(err)
		}
		a.Flags = test.flags
		a.ValidLft = test.valid
		if got := isVirtual(*a); got != test.want {
			t.Errorf("%s: got %t", test.what, got)
		}
	}
}
