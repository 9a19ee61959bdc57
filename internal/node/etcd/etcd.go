// Package etcd talks to etcd's members. It decides nothing.
package etcd

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"slices"
	"strconv"
)

// The ports of clients and of other members.
const (
	ClientPort = "2379"
	PeerPort   = "2380"
)

// ClientURL is where a member at an address serves clients.
func ClientURL(address string) string { return "https://" + withClientPort(address) }

// PeerURL is where a member at an address serves other members.
func PeerURL(address string) string { return "https://" + net.JoinHostPort(address, PeerPort) }

// FormatID writes a cluster's or a member's ID as etcd does.
func FormatID(id uint64) string { return strconv.FormatUint(id, 16) }

// Errors that callers act on.
var (
	ErrNoQuorum = errors.New("etcd does not answer, or has no quorum")
	ErrFull     = errors.New("etcd is full, and refuses writes (alarm NOSPACE)")
	ErrLocked   = errors.New("another node holds the restart lock")
	ErrConflict = errors.New("another node wrote the key first")
)

// Member is an entry of the cluster's own list.
type Member struct {
	ID uint64 `json:"id"`
	// Name and ClientURLs are empty until the member has first joined a quorum.
	Name       string   `json:"name"`
	PeerURLs   []string `json:"peerURLs"`
	ClientURLs []string `json:"clientURLs"`
	Learner    bool     `json:"isLearner"`
}

// At reports whether the member is the one at an address.
func (m Member) At(address string) bool { return slices.Contains(m.PeerURLs, PeerURL(address)) }

// Address returns the member's IP address.
func (m Member) Address() string {
	for _, text := range m.PeerURLs {
		if u, err := url.Parse(text); err == nil {
			return u.Hostname()
		}
	}
	return ""
}

// Cluster is a member list. The ID is new for each bootstrap, restore and recovery.
type Cluster struct {
	ID      string
	Members []Member
}

// At returns the member at an address.
func (c Cluster) At(address string) (Member, bool) {
	for _, m := range c.Members {
		if m.At(address) {
			return m, true
		}
	}
	return Member{}, false
}

// Voters returns the members that are not learners.
func (c Cluster) Voters() []Member {
	return slices.DeleteFunc(slices.Clone(c.Members), func(m Member) bool { return m.Learner })
}

// VoterAddresses lists those of the voters, but for any that is given.
func (c Cluster) VoterAddresses(except ...string) (addresses []string) {
	for _, m := range c.Voters() {
		if !slices.ContainsFunc(except, m.At) {
			addresses = append(addresses, m.Address())
		}
	}
	return addresses
}

// Status is what one member says of itself.
type Status struct {
	Version  string
	Leader   bool
	Revision int64
	// Size is that of the database file, and InUse what a defragmentation would leave.
	Size, InUse int64
}

// Hash sums a member's keys from its last compaction up to a revision.
type Hash struct {
	Sum       uint32
	Compacted int64
}

// The kinds of alarm. While one is raised, etcd refuses writes.
const (
	NoSpace = "NOSPACE"
	Corrupt = "CORRUPT"
)

// Alarm is a fault that a member has raised.
type Alarm struct {
	Member uint64
	Kind   string
}

// Lock is the cluster's one permission to restart something.
type Lock struct {
	// Lost is closed if the lease ends, after which another node may hold the lock.
	Lost    <-chan struct{}
	Release func()
}

// Client talks to whichever of some members answer. A method that takes an address asks that member alone.
type Client interface {
	// Cluster needs a quorum, so its list is current.
	Cluster(ctx context.Context) (Cluster, error)
	// Serves says why a member cannot answer a request that needs a quorum.
	Serves(ctx context.Context, address string) error
	Status(ctx context.Context, address string) (Status, error)
	Quota(ctx context.Context, address string) (int64, error)
	Hash(ctx context.Context, address string, revision int64) (Hash, error)
	Snapshot(ctx context.Context, address string, w io.Writer) error

	AddLearner(ctx context.Context, address string) (Cluster, error)
	Promote(ctx context.Context, id uint64) error
	Remove(ctx context.Context, id uint64) error
	// MoveLeader fails unless the member at the address leads.
	MoveLeader(ctx context.Context, address string, to uint64) error

	Alarms(ctx context.Context) ([]Alarm, error)
	Disarm(ctx context.Context, a Alarm) error
	Compact(ctx context.Context, address string, revision int64) error
	Defragment(ctx context.Context, address string) error

	// List returns the values under a prefix, by the rest of their keys.
	List(ctx context.Context, prefix string) (map[string]string, error)
	Put(ctx context.Context, key, value string) error
	// Swap sets a key that has the value old, or that does not exist if old is empty.
	Swap(ctx context.Context, key, old, value string) error
	Delete(ctx context.Context, key string) error
	// Watch returns a channel that is closed when a key under a prefix changes, or the connection or its leader is lost.
	Watch(ctx context.Context, prefix string) (<-chan struct{}, error)
	// TryLock returns ErrLocked if another node has the lock. That of a node that dies lapses in half a minute.
	TryLock(ctx context.Context) (Lock, error)

	Close()
}
