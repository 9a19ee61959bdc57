package firewall

import (
	"strings"
	"testing"
)

const podNetwork = "10.244.0.0/16"

func TestIPTablesObstacles(t *testing.T) {
	const (
		open   = "-P FORWARD ACCEPT\n"
		closed = "-P FORWARD DROP\n"
		reject = "-A FORWARD -j REJECT --reject-with icmp-host-prohibited\n"
	)
	for name, c := range map[string]struct {
		rules    string
		ownTable bool
		want     string
	}{
		"no rules":                     {rules: open},
		"a last REJECT":                {rules: open + reject, want: "-j REJECT --reject-with icmp-host-prohibited"},
		"flannel after it":             {rules: open + reject + "-A FORWARD -j FLANNEL-FWD\n", want: "-j REJECT"},
		"flannel before it":            {rules: open + "-A FORWARD -j FLANNEL-FWD\n" + reject},
		"the pods accepted before it":  {rules: open + "-A FORWARD -s 10.244.0.0/16 -j ACCEPT\n" + reject},
		"a DROP with a comment":        {rules: open + `-A FORWARD -m comment --comment "the rest" -j DROP`, want: "DROP"},
		"a DROP of some packets":       {rules: open + "-A FORWARD -m conntrack --ctstate INVALID -j DROP\n"},
		"a DROP of new connections":    {rules: open + "-A FORWARD -m state --state INVALID,NEW -j DROP\n", want: "NEW"},
		"a DROP of a wider network":    {rules: open + "-A FORWARD -d 10.0.0.0/8 -j DROP\n", want: "10.0.0.0/8"},
		"a DROP of other networks":     {rules: open + "-A FORWARD ! -s 10.0.0.0/8 -j DROP\n"},
		"a wider network accepted":     {rules: open + "-A FORWARD -s 10.0.0.0/8 -j ACCEPT\n" + reject},
		"a policy that flannel passes": {rules: closed},
		"a policy in nftables mode":    {rules: closed, ownTable: true, want: "-P FORWARD DROP"},
		"ufw's policy":                 {rules: closed + "-A FORWARD -j ufw-before-forward\n", ownTable: true},
	} {
		wantObstacle(t, name, c.want, Forwarding{Pods: podNetwork, OwnTable: c.ownTable}.inIPTables(c.rules))
	}
}

func nftTable(table, chain, hook, policy string, rules ...string) string {
	lines := append([]string{"type filter hook " + hook + " priority filter; policy " + policy + ";"}, rules...)
	return "table " + table + " {\n\tchain " + chain + " {\n\t\t" + strings.Join(lines, "\n\t\t") + "\n\t}\n}\n"
}

func TestNFTablesObstacles(t *testing.T) {
	const logged = `counter packets 3 bytes 180 log prefix "denied: " drop`
	accepting := nftTable("ip flannel-ipv4", "forward", "forward", "accept", "ip saddr 10.244.0.0/16 accept")
	for name, c := range map[string]struct{ ruleset, want string }{
		"no rules":         {},
		"Debian's default": {ruleset: nftTable("inet filter", "forward", "forward", "accept")},
		"a policy": {
			accepting + nftTable("inet filter", "forward", "forward", "drop"),
			"`policy drop` in the nftables chain inet filter forward",
		},
		"a last rule":       {nftTable("ip site", "fwd", "forward", "accept", "ct state established accept", logged), logged},
		"the pods accepted": {ruleset: nftTable("inet filter", "forward", "forward", "drop", `iifname "cni0" accept`)},
		"another hook":      {ruleset: nftTable("inet filter", "input", "input", "drop")},
		"IPv6":              {ruleset: nftTable("ip6 filter", "forward", "forward", "drop")},
		"iptables' chain":   {ruleset: nftTable("ip filter", "FORWARD", "forward", "drop")},
		"firewalld":         {ruleset: nftTable("inet firewalld", "filter_FORWARD", "forward", "accept", "reject")},
	} {
		wantObstacle(t, name, c.want, Forwarding{Pods: podNetwork}.inNFTables(c.ruleset))
	}
}

func TestNFTablesRulesWithConditions(t *testing.T) {
	for rule, stopsPods := range map[string]bool{
		"ct state new drop":                          true,
		"ct state { invalid, new } reject":           true,
		"ct state invalid drop":                      false,
		"ct state != new drop":                       false,
		"ct state new limit rate over 9/second drop": false,
		"ip saddr 10.0.0.0/8 drop":                   true,
		"ip daddr 10.244.0.0/16 ct state new drop":   true,
		"ip saddr != 10.0.0.0/8 drop":                false,
		"ip saddr 192.168.0.0/16 drop":               false,
	} {
		found := Forwarding{Pods: podNetwork}.inNFTables(nftTable("inet site", "fwd", "forward", "accept", rule))
		if (len(found) > 0) != stopsPods {
			t.Errorf("%s: got %q", rule, found)
		}
	}
}

func wantObstacle(t *testing.T, name, want string, got []string) {
	t.Helper()
	if want == "" && len(got) > 0 || want != "" && (len(got) != 1 || !strings.Contains(got[0], want)) {
		t.Errorf("%s: got %q, want %q", name, got, want)
	}
}

func FuzzObstacles(f *testing.F) {
	f.Add("-P FORWARD DROP\n-A FORWARD -j REJECT\n")
	f.Add(nftTable("inet filter", "forward", "forward", "drop"))
	f.Fuzz(func(t *testing.T, rules string) {
		forwarding := Forwarding{Pods: podNetwork, OwnTable: true}
		found := append(forwarding.inIPTables(rules), forwarding.inNFTables(rules)...)
		lower := strings.ToLower(rules)
		if len(found) > 0 && !strings.Contains(lower, "drop") && !strings.Contains(lower, "reject") {
			t.Errorf("found %q in rules that refuse nothing", found)
		}
	})
}
