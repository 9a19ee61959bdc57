package etcd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubeferry/kubeferry/internal/blob"
)

// at calls one member. A stopped one refuses at once, where etcd's client would wait for it.
func (c *client) at(ctx context.Context, address string, call func(*clientv3.Client) error) error {
	conn, err := (&net.Dialer{Timeout: requestTimeout}).DialContext(ctx, "tcp", withClientPort(address))
	if err != nil {
		return fmt.Errorf("reach etcd: %w", err)
	}
	_ = conn.Close()
	member, err := connect(c.tls, address)
	if err != nil {
		return err
	}
	defer member.Close()
	return call(member)
}

// Serves asks for the member list, as etcd answers that even under an alarm.
func (c *client) Serves(ctx context.Context, address string) error {
	return c.at(ctx, address, func(member *clientv3.Client) error {
		return ask(ctx, "read from etcd", func(ctx context.Context) error {
			_, err := member.MemberList(ctx)
			return err
		})
	})
}

func (c *client) Status(ctx context.Context, address string) (status Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err = c.at(ctx, address, func(member *clientv3.Client) error {
		s, err := member.Status(ctx, ClientURL(address))
		if err != nil {
			return fmt.Errorf("read etcd's status: %w", err)
		}
		status = Status{
			Version:  "v" + s.Version,
			Leader:   s.Leader == s.Header.GetMemberId(),
			Revision: s.Header.GetRevision(),
			Size:     s.DbSize,
			InUse:    s.DbSizeInUse,
		}
		return nil
	})
	return status, err
}

// Quota reads the metrics, as etcd 3.5 has the quota nowhere else.
func (c *client) Quota(ctx context.Context, address string) (int64, error) {
	resp, err := get(ctx, c.tls, ClientURL(address)+"/metrics")
	if err != nil {
		return 0, fmt.Errorf("read etcd's quota: %w", err)
	}
	defer resp.Body.Close()
	for lines := bufio.NewScanner(resp.Body); resp.StatusCode == http.StatusOK && lines.Scan(); {
		if value, found := strings.CutPrefix(lines.Text(), "etcd_server_quota_backend_bytes "); found {
			quota, err := strconv.ParseFloat(value, 64)
			return int64(quota), err
		}
	}
	return 0, fmt.Errorf("read etcd's quota: the metrics of %s lack it", address)
}

func (c *client) Hash(ctx context.Context, address string, revision int64) (hash Hash, err error) {
	err = c.at(ctx, address, func(member *clientv3.Client) error {
		h, err := member.HashKV(ctx, ClientURL(address), revision)
		if err != nil {
			return fmt.Errorf("hash etcd's keys: %w", err)
		}
		hash = Hash{Sum: h.Hash, Compacted: h.CompactRevision}
		return nil
	})
	return hash, err
}

func (c *client) Snapshot(ctx context.Context, address string, w io.Writer) error {
	return c.at(ctx, address, func(member *clientv3.Client) error {
		snapshot, err := member.SnapshotWithVersion(ctx)
		if err == nil {
			defer snapshot.Snapshot.Close()
			_, err = blob.Copy(ctx, w, snapshot.Snapshot)
		}
		if err != nil {
			return fmt.Errorf("take a snapshot: %w", err)
		}
		return nil
	})
}

func (c *client) MoveLeader(ctx context.Context, address string, to uint64) error {
	return c.at(ctx, address, func(member *clientv3.Client) error {
		return ask(ctx, "move etcd's leader", func(ctx context.Context) error {
			_, err := member.MoveLeader(ctx, to)
			return err
		})
	})
}

func (c *client) Alarms(ctx context.Context) (alarms []Alarm, err error) {
	err = ask(ctx, "list etcd's alarms", func(ctx context.Context) error {
		list, err := c.etcd.AlarmList(ctx)
		if err != nil {
			return err
		}
		for _, a := range list.Alarms {
			alarms = append(alarms, Alarm{Member: a.MemberID, Kind: a.Alarm.String()})
		}
		return nil
	})
	return alarms, err
}

func (c *client) Disarm(ctx context.Context, a Alarm) error {
	kind := etcdserverpb.AlarmType(etcdserverpb.AlarmType_value[a.Kind])
	return ask(ctx, "disarm etcd's alarm "+a.Kind, func(ctx context.Context) error {
		_, err := c.etcd.AlarmDisarm(ctx, &clientv3.AlarmMember{MemberID: a.Member, Alarm: kind})
		return err
	})
}

// Compact returns once the old revisions are gone from that member's database,
// also where another member was asked first.
func (c *client) Compact(ctx context.Context, address string, revision int64) error {
	return c.at(ctx, address, func(member *clientv3.Client) error {
		_, err := member.Compact(ctx, revision, clientv3.WithCompactPhysical())
		if err != nil && !errors.Is(err, rpctypes.ErrCompacted) {
			return fmt.Errorf("compact etcd: %w", err)
		}
		return nil
	})
}

func (c *client) Defragment(ctx context.Context, address string) error {
	return c.at(ctx, address, func(member *clientv3.Client) error {
		if _, err := member.Defragment(ctx, ClientURL(address)); err != nil {
			return fmt.Errorf("defragment etcd: %w", err)
		}
		return nil
	})
}
