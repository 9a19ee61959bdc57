package fake

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
)

func (c *etcdClient) Serves(ctx context.Context, address string) error {
	if isEventsAddress(address) {
		_, err := c.Status(ctx, address)
		return err
	}
	return c.voter(ctx, address, func(*etcdServer) error { return nil })
}

func (c *etcdClient) Status(ctx context.Context, address string) (status etcd.Status, err error) {
	if isEventsAddress(address) {
		return ask(ctx, c.Process, func() (etcd.Status, error) { return c.askEvents(address) })
	}
	err = c.one(ctx, address, func(e *etcdServer) error {
		status = etcd.Status{
			Version:  e.version,
			Leader:   e.leader == e,
			Revision: e.state.revision,
			Size:     e.state.size(e.member),
			InUse:    e.state.live + e.state.history,
		}
		return nil
	})
	return status, err
}

func (c *etcdClient) Quota(ctx context.Context, address string) (quota int64, err error) {
	err = c.one(ctx, address, func(e *etcdServer) error {
		quota = e.quota()
		return nil
	})
	return quota, err
}

// Hash need not read the keys: in one history, a revision stands for them.
func (c *etcdClient) Hash(ctx context.Context, address string, revision int64) (hash etcd.Hash, err error) {
	err = c.one(ctx, address, func(e *etcdServer) error {
		if revision > e.state.revision {
			return errors.New("mvcc: required revision is a future revision")
		}
		hash.Sum = crc32.ChecksumIEEE(fmt.Append(nil, e.state.birth, revision, e.flaw))
		hash.Compacted = e.state.compacted
		return nil
	})
	return hash, err
}

func (c *etcdClient) Snapshot(ctx context.Context, address string, w io.Writer) error {
	return c.one(ctx, address, func(e *etcdServer) error {
		_, err := io.WriteString(w, e.database.String()+snapshotHash)
		return err
	})
}

func (c *etcdClient) MoveLeader(ctx context.Context, address string, to uint64) error {
	return c.voter(ctx, address, func(e *etcdServer) error { return e.moveLeader(to) })
}

func (c *etcdClient) Alarms(ctx context.Context) (alarms []etcd.Alarm, err error) {
	err = c.any(ctx, func(e *etcdServer) error {
		alarms = slices.Clone(e.state.alarms)
		return nil
	})
	return alarms, err
}

func (c *etcdClient) Disarm(ctx context.Context, a etcd.Alarm) error {
	return c.change(ctx, func(e *etcdServer) error {
		e.commit(func(s *etcdState) {
			s.alarms = slices.DeleteFunc(slices.Clone(s.alarms), func(raised etcd.Alarm) bool { return raised == a })
		})
		return nil
	})
}

func (c *etcdClient) Compact(ctx context.Context, address string, revision int64) error {
	return c.voter(ctx, address, func(e *etcdServer) error {
		e.commit(func(s *etcdState) {
			for _, m := range s.members {
				s.freed = with(s.freed, m.ID, s.freed[m.ID]+s.history)
			}
			s.history = 0
			s.compacted = max(s.compacted, revision)
		})
		return nil
	})
}

func (c *etcdClient) Defragment(ctx context.Context, address string) error {
	return c.voter(ctx, address, func(e *etcdServer) error {
		return c.changing(func() error {
			e.commit(func(s *etcdState) { s.freed = without(s.freed, e.member) })
			return nil
		})()
	})
}
