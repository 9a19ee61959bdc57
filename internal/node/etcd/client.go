// Package etcd forms, inspects and changes the etcd cluster.
package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/kubeferry/kubeferry/internal/parallel"
)

// The ports of clients and of other members.
const (
	ClientPort = "2379"
	PeerPort   = "2380"
)

const requestTimeout = 3 * time.Second

// ClientURL is where a member at an address serves clients.
func ClientURL(address string) string { return "https://" + net.JoinHostPort(address, ClientPort) }

// PeerURL is where a member at an address serves other members.
func PeerURL(address string) string { return "https://" + net.JoinHostPort(address, PeerPort) }

// Member is an entry of the cluster's own list.
type Member struct {
	ID       uint64   `json:"id"`
	Name     string   `json:"name"`
	PeerURLs []string `json:"peerURLs"`
	// ClientURLs is empty until the member has first joined a quorum.
	ClientURLs []string `json:"clientURLs"`
	Learner    bool     `json:"isLearner"`
}

// At reports whether the member is the one at an address.
func (m Member) At(address string) bool { return slices.Contains(m.PeerURLs, PeerURL(address)) }

// Address returns the member's IP address.
func (m Member) Address() string {
	return strings.TrimSuffix(strings.TrimPrefix(strings.Join(m.PeerURLs, ","), "https://"), ":"+PeerPort)
}

// Client talks to whichever of some members answer.
type Client struct {
	c   *clientv3.Client
	tls *tls.Config
}

// New returns a client. It connects in the background.
func New(config *tls.Config, addresses ...string) (*Client, error) {
	var endpoints []string
	for _, address := range addresses {
		endpoints = append(endpoints, ClientURL(address))
	}
	c, err := clientv3.New(clientv3.Config{
		Endpoints: endpoints, TLS: config, Logger: zap.NewNop(), DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: requestTimeout,
		DialOptions: []grpc.DialOption{grpc.WithNoProxy(), grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.2, MaxDelay: time.Second}, MinConnectTimeout: requestTimeout,
		})},
	})
	if err != nil {
		return nil, fmt.Errorf("connect to etcd: %w", err)
	}
	return &Client{c, config}, nil
}

// Close drops the connections.
func (c *Client) Close() { _ = c.c.Close() }

func ask[T any](ctx context.Context, what string, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	result, err := call(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return result, fmt.Errorf("%s: etcd does not answer, or has no quorum", what)
	} else if err != nil {
		return result, fmt.Errorf("%s: %w", what, err)
	}
	return result, nil
}

// Healthy says why the members cannot serve a read that needs a quorum.
func (c *Client) Healthy(ctx context.Context) error {
	_, err := c.List(ctx, "health")
	return err
}

// HealthyAt is Healthy for the one member at an address.
func (c *Client) HealthyAt(ctx context.Context, address string) error {
	// A stopped member refuses at once, where etcd's client would wait for it.
	conn, err := (&net.Dialer{Timeout: requestTimeout}).DialContext(ctx, "tcp", net.JoinHostPort(address, ClientPort))
	if err != nil {
		return fmt.Errorf("reach etcd: %w", err)
	}
	_ = conn.Close()
	one, err := New(c.tls, address)
	if err != nil {
		return err
	}
	defer one.Close()
	return one.Healthy(ctx)
}

// Members returns the cluster's list.
func (c *Client) Members(ctx context.Context) ([]Member, error) {
	list, err := ask(ctx, "list etcd's members", func(ctx context.Context) (*clientv3.MemberListResponse, error) { return c.c.MemberList(ctx) })
	if err != nil {
		return nil, err
	}
	return members(list.Members), nil
}

func members(list []*etcdserverpb.Member) []Member {
	var all []Member
	for _, m := range list {
		all = append(all, Member{m.ID, m.Name, m.PeerURLs, m.ClientURLs, m.IsLearner})
	}
	return all
}

// Voters returns the addresses of the voting members, by whether they are healthy.
func (c *Client) Voters(ctx context.Context) (healthy, sick []string, err error) {
	list, err := c.Members(ctx)
	list = slices.DeleteFunc(list, func(m Member) bool { return m.Learner })
	errs := make([]error, len(list))
	_ = parallel.Each(ctx, len(list)+1, list, func(i int, m Member) error {
		errs[i] = c.HealthyAt(ctx, m.Address())
		return nil
	})
	for i, m := range list {
		if errs[i] == nil {
			healthy = append(healthy, m.Address())
		} else {
			sick = append(sick, m.Address())
		}
	}
	return healthy, sick, errors.Join(err, ctx.Err())
}

// HandOver moves leadership away from a member that is about to stop, which
// spares the cluster an election. It is a courtesy, so it cannot fail.
func (c *Client) HandOver(ctx context.Context, from, to string) {
	list, _ := c.Members(ctx)
	leader, err := New(c.tls, from)
	if err != nil {
		return
	}
	defer leader.Close()
	if i := slices.IndexFunc(list, func(m Member) bool { return m.At(to) }); i >= 0 {
		_, _ = ask(ctx, "move the leader", func(ctx context.Context) (*clientv3.MoveLeaderResponse, error) {
			return leader.c.MoveLeader(ctx, list[i].ID)
		})
	}
}

// Put sets a key.
func (c *Client) Put(ctx context.Context, key, value string) error {
	_, err := ask(ctx, "write to etcd", func(ctx context.Context) (*clientv3.PutResponse, error) { return c.c.Put(ctx, key, value) })
	return err
}

// Delete removes a key.
func (c *Client) Delete(ctx context.Context, key string) error {
	_, err := ask(ctx, "write to etcd", func(ctx context.Context) (*clientv3.DeleteResponse, error) { return c.c.Delete(ctx, key) })
	return err
}

// List returns the values under a prefix, by the rest of their keys.
func (c *Client) List(ctx context.Context, prefix string) (map[string]string, error) {
	got, err := ask(ctx, "read from etcd", func(ctx context.Context) (*clientv3.GetResponse, error) {
		return c.c.Get(ctx, prefix, clientv3.WithPrefix())
	})
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	for _, kv := range got.Kvs {
		values[strings.TrimPrefix(string(kv.Key), prefix)] = string(kv.Value)
	}
	return values, nil
}

// TryTurn takes the cluster's one turn to restart something, unless another
// node has it. The turn of a node that dies lapses in half a minute.
func (c *Client) TryTurn(ctx context.Context) (release func(), err error) {
	lease, err := ask(ctx, "take a turn", func(ctx context.Context) (*clientv3.LeaseGrantResponse, error) { return c.c.Grant(ctx, 30) })
	if err != nil {
		return nil, err
	}
	session, err := concurrency.NewSession(c.c, concurrency.WithLease(lease.ID), concurrency.WithTTL(5)) // The TTL bounds Close.
	if err != nil {
		return nil, err
	}
	release = func() { _ = session.Close() }
	if err = concurrency.NewMutex(session, "/kubeferry/turn").TryLock(ctx); err != nil {
		release()
		if errors.Is(err, concurrency.ErrLocked) {
			err = errors.New("another node is restarting its part")
		}
		return nil, err
	}
	return release, nil
}
