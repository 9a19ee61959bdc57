package etcd

import "testing"

func TestDecide(t *testing.T) {
	member := func(name, address string, started bool) Member {
		m := Member{ID: 0xab, Name: name, PeerURLs: []string{PeerURL(address)}}
		if started {
			m.ClientURLs = []string{ClientURL(address)}
		}
		return m
	}
	self, up, forming := Peer{"b", "10.0.0.2"}, member("a", "10.0.0.1", true), member("a", "10.0.0.1", false)
	for name, c := range map[string]struct {
		founder bool
		list    []Member
		want    action
		state   string
	}{
		"first founder":            {true, nil, found, ""},
		"later node, none answers": {false, nil, wait, ""},
		"cluster is forming":       {true, []Member{forming, member("b", "10.0.0.2", false)}, start, "new"},
		"peer is replaying":        {true, []Member{member("b", "10.0.0.2", false)}, doubt, ""},
		"late founder":             {true, []Member{up, member("b", "10.0.0.2", false)}, start, "existing"},
		"added, then killed":       {false, []Member{up, member("", "10.0.0.2", false)}, start, "existing"},
		"new node":                 {false, []Member{up}, add, ""},
		"wiped founder":            {true, []Member{up, member("b", "10.0.0.2", true)}, replace, ""},
		"moved":                    {true, []Member{up, member("b", "10.0.0.9", false)}, replace, ""},
	} {
		n := Newcomer{Self: self, Peers: []Peer{{"a", "10.0.0.1"}, self}, Founder: c.founder}
		if got := n.decide(c.list); got != c.want {
			t.Errorf("%s: got action %d, want %d", name, got, c.want)
		}
		if want := (Start{"a=https://10.0.0.1:2380,b=https://10.0.0.2:2380", c.state}); c.want == start && n.startIn(c.list) != want {
			t.Errorf("%s: got %v", name, n.startIn(c.list))
		}
	}
}
