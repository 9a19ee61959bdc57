package virtualip

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/membership"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const (
	// keyPrefix is outside the cluster's record, since each change there wakes the agents.
	// Each address has a key of its own, so that the old and the new one are both held while the field changes.
	keyPrefix = "/kubeferry-virtual-ip/"

	requestTimeout = time.Second
	// headStart is how long the member that answered last has, before the others are asked too.
	headStart = 200 * time.Millisecond
)

// etcdRegister has a client for each member. One client for all would send
// every third request to a member that has lost power, for many seconds.
type etcdRegister struct {
	records session.Live
	key     string

	session *session.Session
	members map[string]etcd.Client
	// last is the address of the member that answered last, which also gets the writes.
	last string
}

func (r *etcdRegister) connect(ctx context.Context) error {
	s, err := r.records.Current(ctx)
	if err != nil || s == r.session {
		return err
	}
	r.disconnect()
	for _, member := range s.Node().Cluster.With(cluster.Etcd) {
		c, err := s.Clients.EtcdAt(member.Address)
		if err != nil {
			return err
		}
		r.members[member.Address] = c
	}
	r.session = s
	r.last = cmp.Or(r.last, s.Kit.Node.Address)
	return nil
}

func (r *etcdRegister) disconnect() {
	for _, c := range r.members {
		c.Close()
	}
	r.members = map[string]etcd.Client{}
	r.session = nil
}

type reading struct {
	member, value string
	err           error
}

func (r *etcdRegister) read(ctx context.Context) (string, error) {
	if err := r.connect(ctx); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	readings := make(chan reading, len(r.members))
	for address, c := range r.members {
		delay := headStart
		if address == r.last {
			delay = 0
		}
		go func() { readings <- readAfter(ctx, delay, c, address, r.key) }()
	}
	var failure error
	for range r.members {
		got := <-readings
		if got.err == nil {
			r.last = got.member
			return got.value, nil
		}
		failure = cmp.Or(failure, got.err)
	}
	return "", cmp.Or(failure, etcd.ErrNoQuorum)
}

func readAfter(ctx context.Context, delay time.Duration, c etcd.Client, member, key string) reading {
	if !parallel.Sleep(ctx, delay) {
		return reading{err: etcd.ErrNoQuorum}
	}
	values, err := c.List(ctx, key)
	return reading{member, values[""], err}
}

// swap must follow a read that succeeded.
func (r *etcdRegister) swap(ctx context.Context, old, value string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return r.members[r.last].Swap(ctx, r.key, old, value)
}

func (r *etcdRegister) rank() int {
	planes := r.session.Node().Cluster.With(cluster.ControlPlane)
	return max(0, slices.IndexFunc(planes, membership.Named(r.session.Kit.Node.Name)))
}
