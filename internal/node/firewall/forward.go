package firewall

import (
	"context"
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host/command"
)

// Forwarding describes the pods' traffic, which a host must forward.
type Forwarding struct {
	Pods string
	// OwnTable is true if flannel keeps its rules in an nftables table of its own. Otherwise it
	// appends them to iptables' FORWARD chain, where they come before that chain's policy.
	OwnTable bool
}

var (
	iptablesRefusal = regexp.MustCompile(`^-A FORWARD (-m comment --comment ("[^"]*"|\S+) )?-j (DROP|REJECT)\b`)
	nftRefusal      = regexp.MustCompile(`^(counter( packets \d+ bytes \d+)? |log( prefix "[^"]*")? )*(drop|reject)\b`)
	newState        = regexp.MustCompile(`(?i)(ct state|-m \w+ --(ct)?state) (\{[^}]*new[^}]*\}|\S*new\S*) `)
	addressMatch    = regexp.MustCompile(`(?:! )?(?:ip [sd]addr|-[sd]) (\S+) `)
	// namesPods matches the rules that are about the pods without spelling out their network.
	namesPods = regexp.MustCompile(`cni0|flannel|FLANNEL|ufw-`)
)

// Obstacles lists the site's own rules that refuse all forwarded packets before any rule lets the
// pods' through. It leaves out firewalld and ufw, which are told about the pods.
func (f Forwarding) Obstacles(ctx context.Context, commands command.Runner) []string {
	// A host without one of these programs has no rules that were made with it.
	iptables, _ := commands.Run(ctx, command.New("iptables", "--wait", "--list-rules", "FORWARD"))
	nft, _ := commands.Run(ctx, command.New("nft", "list", "ruleset"))
	return append(f.inIPTables(string(iptables)), f.inNFTables(string(nft))...)
}

func (f Forwarding) concerns(rule string) bool {
	return strings.Contains(rule, f.Pods) || namesPods.MatchString(rule)
}

// forPods drops those of a rule's conditions that each new connection between two pods meets.
func (f Forwarding) forPods(rule string) string {
	pods, _ := netip.ParsePrefix(f.Pods) // The kit's reader has checked it.
	return addressMatch.ReplaceAllStringFunc(newState.ReplaceAllString(rule, ""), func(condition string) string {
		network, err := netip.ParsePrefix(addressMatch.FindStringSubmatch(condition)[1])
		if err != nil || condition[0] == '!' || network.Bits() > pods.Bits() || !network.Contains(pods.Addr()) {
			return condition
		}
		return ""
	})
}

func (f Forwarding) inIPTables(rules string) []string {
	for line := range strings.Lines(rules) {
		line = strings.TrimSpace(line)
		if iptablesRefusal.MatchString(f.forPods(line)) {
			return []string{"the iptables rule `" + line + "`"}
		}
		if f.concerns(line) || f.forPods(line) == "-A FORWARD -j ACCEPT" {
			return nil
		}
	}
	if f.OwnTable && strings.Contains(rules, "-P FORWARD DROP") {
		return []string{"the iptables policy `-P FORWARD DROP`"}
	}
	return nil
}

// inNFTables judges each chain alone, as a packet must pass every chain on the forward hook.
func (f Forwarding) inNFTables(ruleset string) []string {
	var obstacles []string
	for table := range strings.SplitSeq("\n"+ruleset, "\ntable ") {
		tableName, _, _ := strings.Cut(table, " {")
		seesPods := strings.HasPrefix(tableName, "ip ") || strings.HasPrefix(tableName, "inet ")
		if !seesPods || tableName == "inet firewalld" {
			continue
		}
		for chain := range strings.SplitSeq(table, "\n\tchain ") {
			chainName, body, _ := strings.Cut(chain, " {")
			if tableName == "ip filter" && chainName == "FORWARD" { // It is iptables' own.
				continue
			}
			if refusal := f.inChain(body); refusal != "" {
				obstacles = append(obstacles, fmt.Sprintf("`%s` in the nftables chain %s %s", refusal, tableName, chainName))
			}
		}
	}
	return obstacles
}

func (f Forwarding) inChain(body string) string {
	if !strings.Contains(body, " hook forward ") {
		return ""
	}
	for line := range strings.Lines(body) {
		line = strings.TrimSpace(line)
		if nftRefusal.MatchString(f.forPods(line)) {
			return line
		}
		if f.concerns(line) || f.forPods(line) == "accept" {
			return ""
		}
	}
	if strings.Contains(body, "policy drop;") {
		return "policy drop"
	}
	return ""
}
