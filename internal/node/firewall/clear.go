package firewall

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"

	"github.com/kubeferry/kubeferry/internal/host/command"
)

var (
	ourChain = regexp.MustCompile(`^(KUBE-|FLANNEL-|CNI-)`)
	ourJump  = regexp.MustCompile(` -[jg] (KUBE-|FLANNEL-|CNI-)`)
)

// PoliciesTable is the one that kube-network-policies makes, and leaves when it stops.
const PoliciesTable = "kube-network-policies"

// Chains lists the host's nftables chains, as FAMILY/TABLE/NAME.
func Chains() []string {
	chains, _ := (&nftables.Conn{}).ListChains() // A kernel without nftables has none.
	var names []string
	for _, c := range chains {
		names = append(names, chainName(c))
	}
	return names
}

func chainName(c *nftables.Chain) string {
	return fmt.Sprintf("%d/%s/%s", c.Table.Family, c.Table.Name, c.Name)
}

// Clear removes the chains of the kubelet, kube-proxy, flannel and the CNI
// plugins, and leaves every other rule. The built-in chains that iptables made
// for them go too, unless they are among before.
func Clear(ctx context.Context, commands command.Runner, before []string) error {
	for _, tool := range []string{"iptables", "ip6tables"} {
		if commands.Find(tool+"-save") == "" {
			continue
		}
		saved, err := commands.Run(ctx, command.New(tool+"-save"))
		if script := removal(string(saved)); err == nil && script != "" {
			cmd := command.New(tool+"-restore", "--noflush", "--wait")
			cmd.Stdin = strings.NewReader(script)
			if _, err := commands.Run(ctx, cmd); err != nil {
				return err
			}
		}
	}
	conn := &nftables.Conn{}
	if err := removeOurChains(conn); err != nil {
		return err
	}
	tables, _ := conn.ListTables()
	chains, _ := conn.ListChains()
	for _, t := range tables {
		isOurs := t.Name == "kube-proxy" || t.Name == EgressTable || t.Name == PoliciesTable
		if isOurs || strings.HasPrefix(t.Name, "flannel-") || strings.HasPrefix(t.Name, "cni_") {
			conn.DelTable(t)
		} else if slices.Contains([]string{"filter", "nat", "mangle", "raw"}, t.Name) {
			prune(conn, t, chains, before)
		}
	}
	return conn.Flush()
}

// removeOurChains is for a host with no iptables of its own. The pods made their chains with the one in their images.
func removeOurChains(conn *nftables.Conn) error {
	chains, _ := conn.ListChains()
	var ours []*nftables.Chain
	for _, c := range chains {
		if ourChain.MatchString(c.Name) {
			ours = append(ours, c)
		}
	}
	for _, c := range chains {
		if !slices.ContainsFunc(ours, func(our *nftables.Chain) bool { return sameTable(our, c) }) {
			continue
		}
		if slices.Contains(ours, c) {
			conn.FlushChain(c)
		} else if err := removeJumps(conn, c); err != nil {
			return err
		}
		if err := conn.Flush(); err != nil { // One by one, as thousands of services overflow a batch.
			return fmt.Errorf("clear the chain %s: %w", c.Name, err)
		}
	}
	for _, c := range ours {
		conn.DelChain(c)
		if err := conn.Flush(); err != nil {
			return fmt.Errorf("delete the chain %s: %w", c.Name, err)
		}
	}
	return nil
}

func sameTable(a, b *nftables.Chain) bool {
	return a.Table.Name == b.Table.Name && a.Table.Family == b.Table.Family
}

func removeJumps(conn *nftables.Conn, c *nftables.Chain) error {
	rules, err := conn.GetRules(c.Table, c)
	if err != nil {
		return fmt.Errorf("read the chain %s: %w", c.Name, err)
	}
	leadsToOurs := func(e expr.Any) bool {
		verdict, is := e.(*expr.Verdict)
		return is && ourChain.MatchString(verdict.Chain)
	}
	for _, rule := range rules {
		if !slices.ContainsFunc(rule.Exprs, leadsToOurs) {
			continue
		}
		if err := conn.DelRule(rule); err != nil {
			return err
		}
	}
	return nil
}

// prune removes a table's new chains that do nothing, and the table if that leaves none.
func prune(conn *nftables.Conn, t *nftables.Table, chains []*nftables.Chain, before []string) {
	needed := false
	for _, c := range chains {
		if c.Table.Name != t.Name || c.Table.Family != t.Family {
			continue
		}
		rules, err := conn.GetRules(t, c)
		if err != nil || len(rules) > 0 || c.Policy == nil || *c.Policy != nftables.ChainPolicyAccept || slices.Contains(before, chainName(c)) {
			needed = true
		} else {
			conn.DelChain(c)
		}
	}
	if !needed {
		conn.DelTable(t)
	}
}

// removal turns iptables-save's output into a script that deletes our chains.
func removal(saved string) string {
	var script, table, flushes, jumps, deletes string
	for line := range strings.Lines(saved) {
		words := strings.Fields(line)
		switch {
		case len(words) == 0:
		case line[0] == '*':
			table, flushes, jumps, deletes = line, "", "", ""
		case line[0] == ':' && ourChain.MatchString(words[0][1:]):
			flushes += words[0] + " - [0:0]\n"
			deletes += "-X " + words[0][1:] + "\n"
		case words[0] == "-A" && len(words) > 1 && !ourChain.MatchString(words[1]) && ourJump.MatchString(line):
			jumps += "-D" + line[2:]
		case words[0] == "COMMIT" && deletes != "":
			script += table + flushes + jumps + deletes + "COMMIT\n"
		}
	}
	return script
}
