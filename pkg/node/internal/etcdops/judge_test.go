package etcdops

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

// reportOf describes members a, b, c and so on, with IDs from 1. One with no hash is down.
func reportOf(hashes ...string) *Report {
	r := &Report{}
	for i, hash := range hashes {
		m := MemberStatus{Name: string(rune('a' + i)), ID: etcd.FormatID(uint64(i + 1)), Hash: hash}
		m.Address = fmt.Sprint("10.0.0.", i+1)
		if hash == "" {
			m.Error = "it does not answer"
		}
		r.Members = append(r.Members, m)
	}
	return r
}

// verdict is what a report on member a should come to. advice has a part of each problem's.
type verdict struct {
	advice            []string
	suspect, ownFault bool
}

func (v verdict) check(t *testing.T, r *Report) {
	t.Helper()
	expect.Equal(t, "the data is in doubt", v.suspect, r.Suspect)
	expect.Equal(t, "its own data is replaced", v.ownFault, r.ownFault != "")
	matches := func(problem step.Change, advice string) bool { return strings.Contains(problem.Next, advice) }
	if !slices.EqualFunc(r.Problems, v.advice, matches) {
		t.Errorf("got %+v, want the advice %q", r.Problems, v.advice)
	}
}

func TestOnlyAMajorityOfAllMembersOutvotesAHash(t *testing.T) {
	undecided := verdict{advice: []string{"on the member to keep"}, suspect: true}
	for name, c := range map[string]struct {
		hashes []string
		want   verdict
	}{
		"all agree":          {[]string{"x", "x", "x"}, verdict{}},
		"one is down":        {[]string{"x", "x", ""}, verdict{}},
		"another differs":    {[]string{"x", "x", "y"}, verdict{[]string{"repair` on c"}, true, false}},
		"this one differs":   {[]string{"y", "x", "x"}, verdict{[]string{"repair` on a"}, true, true}},
		"all differ":         {[]string{"x", "y", "z"}, undecided},
		"one against one":    {[]string{"x", "y", ""}, undecided},
		"half against half":  {[]string{"x", "x", "y", "y"}, undecided},
		"two of five agree":  {[]string{"y", "x", "x", "", ""}, undecided},
		"two of five differ": {[]string{"x", "x", "x", "y", "z"}, verdict{[]string{"on d", "on e"}, true, false}},
	} {
		t.Run(name, func(t *testing.T) {
			r := reportOf(c.hashes...)
			r.judgeHashes("a")
			c.want.check(t, r)
		})
	}
}

func TestEveryAlarmIsAProblemWithAWayOut(t *testing.T) {
	corrupt := func(member uint64) []etcd.Alarm { return []etcd.Alarm{{Member: member, Kind: etcd.Corrupt}} }
	full := []etcd.Alarm{{Member: 1, Kind: etcd.NoSpace}, {Member: 2, Kind: etcd.NoSpace}}
	for name, c := range map[string]struct {
		alarms []etcd.Alarm
		want   verdict
	}{
		"none":              {},
		"full":              {full, verdict{advice: []string{"etcd defrag"}}},
		"this member":       {corrupt(1), verdict{[]string{"repair` on a"}, true, true}},
		"another member":    {corrupt(2), verdict{[]string{"repair` on b"}, true, false}},
		"an unknown member": {corrupt(0), verdict{[]string{"etcd restore"}, true, false}},
		"a former member":   {corrupt(9), verdict{[]string{"repair` on an etcd member"}, true, false}},
	} {
		t.Run(name, func(t *testing.T) {
			r := reportOf("x", "x", "x")
			r.judgeAlarms("a", c.alarms)
			c.want.check(t, r)
		})
	}
}

func TestAMemberThatIsDownOrAbsentIsAProblem(t *testing.T) {
	c := &cluster.Cluster{}
	for _, m := range reportOf("x", "x", "x").Members {
		c.Nodes = append(c.Nodes, cluster.Node{Name: m.Name, Address: m.Address, Roles: []cluster.Role{cluster.Etcd}})
	}
	r := reportOf("x", "")
	r.judgeMembers(desired.Node{Node: config.Node{Cluster: c, Node: c.Nodes[0]}})
	verdict{advice: []string{"remove b", "remove c"}}.check(t, r)
}
