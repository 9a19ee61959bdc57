package etcd

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubeferry/kubeferry/internal/parallel"
)

// Peer is an etcd node as the cluster file has it.
type Peer struct{ Name, Address string }

// Start is how a member with no data must start.
type Start struct {
	// Cluster is the value of --initial-cluster, and State that of --initial-cluster-state.
	Cluster, State string
}

// Found is the Start of a new cluster of all the peers.
func Found(peers []Peer) Start {
	var entries []string
	for _, p := range peers {
		entries = append(entries, p.Name+"="+PeerURL(p.Address))
	}
	return Start{strings.Join(entries, ","), "new"}
}

// Newcomer is a node that has the role etcd and no data.
type Newcomer struct {
	Self Peer
	// Peers includes Self.
	Peers []Peer
	// Founder is true if it may start a cluster when no peer has.
	Founder bool
}

type action int

const (
	wait action = iota
	doubt
	found
	start
	add
	replace
)

// decide picks the next move from a peer's member list, which is nil if none answered.
func (n Newcomer) decide(list []Member) action {
	i := slices.IndexFunc(list, func(m Member) bool { return m.At(n.Self.Address) || m.Name == n.Self.Name })
	switch {
	case list == nil && n.Founder:
		return found
	case list == nil:
		return wait
	case !formed(list) && len(list) < len(n.Peers):
		return doubt // A restarting peer lists members as it replays them. Founding with a part would split the cluster.
	case i < 0:
		return add
	case len(list[i].ClientURLs) > 0 || !list[i].At(n.Self.Address):
		return replace // Raft must not meet a member that has forgotten its votes.
	}
	return start
}

// formed reports whether the members have had a quorum, which publishing a client URL takes.
func formed(list []Member) bool {
	return slices.ContainsFunc(list, func(m Member) bool { return len(m.ClientURLs) > 0 })
}

func (n Newcomer) startIn(list []Member) Start {
	s := Start{State: "new"}
	if formed(list) {
		s.State = "existing"
	}
	var entries []string
	for _, m := range list {
		name := cmp.Or(m.Name, fmt.Sprintf("%x", m.ID))
		if m.At(n.Self.Address) {
			name = n.Self.Name
		}
		entries = append(entries, name+"="+PeerURL(m.Address()))
	}
	s.Cluster = strings.Join(entries, ",")
	return s
}

// Join makes the cluster expect the newcomer, and says how it must start.
// An error means "not yet": call it again.
func (n Newcomer) Join(ctx context.Context, config *tls.Config) (Start, error) {
	var others []string
	for _, p := range n.Peers {
		if p != n.Self {
			others = append(others, p.Address)
		}
	}
	list := survey(ctx, config, others)
	switch n.decide(list) {
	case wait:
		return Start{}, errors.New("this node joins an existing etcd cluster, and no member answers")
	case doubt:
		return Start{}, fmt.Errorf("a peer is founding etcd with %d members, and this kit has %d; if that lasts, reset the etcd nodes and use kits from one `site create`", len(list), len(n.Peers))
	case found:
		return Found(n.Peers), ctx.Err()
	case start:
		return n.startIn(list), nil
	}
	var voters []string
	for _, m := range list {
		if !m.Learner && !m.At(n.Self.Address) {
			voters = append(voters, m.Address())
		}
	}
	c, err := New(config, voters...)
	if err != nil {
		return Start{}, err
	}
	defer c.Close()
	if err := c.Remove(ctx, n.Self); err != nil {
		return Start{}, err
	}
	added, err := ask(ctx, "join etcd as a learner", func(ctx context.Context) (*clientv3.MemberAddResponse, error) {
		return c.c.MemberAddAsLearner(ctx, []string{PeerURL(n.Self.Address)})
	})
	if err != nil {
		return Start{}, err
	}
	return n.startIn(members(added.Members)), nil
}

// survey returns the fullest member list that any peer gives. The peer port
// answers even before there is a quorum.
func survey(ctx context.Context, config *tls.Config, addresses []string) []Member {
	client := &http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	lists := make([][]Member, len(addresses)+1)
	_ = parallel.Each(ctx, len(lists), addresses, func(i int, address string) error {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, PeerURL(address)+"/members", nil)
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		return json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&lists[i])
	})
	weight := func(list []Member) (n int) {
		for _, m := range list {
			n += 1 + len(m.ClientURLs)
		}
		return n
	}
	return slices.MaxFunc(lists, func(a, b []Member) int { return weight(a) - weight(b) })
}

// Promote makes the member at an address a voter, if it is a learner. It fails
// until the learner has caught up.
func (c *Client) Promote(ctx context.Context, address string) error {
	list, err := c.Members(ctx)
	for _, m := range list {
		if m.At(address) && m.Learner {
			_, err = ask(ctx, "promote this etcd learner", func(ctx context.Context) (*clientv3.MemberPromoteResponse, error) {
				return c.c.MemberPromote(ctx, m.ID)
			})
		}
	}
	return err
}

// Remove takes any member with the peer's name or address off the list.
func (c *Client) Remove(ctx context.Context, p Peer) error {
	list, err := c.Members(ctx)
	for _, m := range list {
		if err == nil && (m.At(p.Address) || m.Name == p.Name) {
			_, err = ask(ctx, "remove etcd member "+p.Name, func(ctx context.Context) (*clientv3.MemberRemoveResponse, error) { return c.c.MemberRemove(ctx, m.ID) })
		}
	}
	return err
}
