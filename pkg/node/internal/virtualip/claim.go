package virtualip

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// released is the key's value after a holder has given the address up.
const released = "released"

// claim is the key's value while a control plane holds the address.
type claim struct {
	// run tells one process from the next.
	node, run string
	// sent is when the process began to write it, by its own clock and since its own start.
	sent time.Duration
}

func (c claim) String() string { return fmt.Sprintf("%s %s %d", c.node, c.run, c.sent.Milliseconds()) }

// parseClaim returns zero for anything else. A later release may add fields.
func parseClaim(value string) claim {
	fields := strings.Fields(value)
	if len(fields) < 3 {
		return claim{}
	}
	milliseconds, err := strconv.ParseUint(fields[2], 10, 42) // More would not fit in a Duration.
	if err != nil {
		return claim{}
	}
	return claim{fields[0], fields[1], time.Duration(milliseconds) * time.Millisecond}
}

// sighting is a value of the key, with two times by this host's clock.
type sighting struct {
	value string
	// at is when it was first seen, and sentBy the latest time at which its writer can have sent it.
	at, sentBy time.Time
}

// then returns the sighting of the next value. While etcd elects a leader, a dead holder's last claim
// may be seen seconds late. Its distance from the one before tells how old it really is.
func (s sighting) then(value string, now time.Time) sighting {
	next := sighting{value, now, now}
	before, after := parseClaim(s.value), parseClaim(value)
	if before.run == "" || before.run != after.run || after.sent < before.sent {
		return next
	}
	if bound := s.at.Add(after.sent - before.sent); bound.Before(now) {
		next.sentBy = bound
	}
	return next
}
