package firewall

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/nftables"

	"github.com/kubeferry/kubeferry/internal/host/command"
)

var (
	ourChain = regexp.MustCompile(`^(KUBE-|FLANNEL-|CNI-)`)
	ourJump  = regexp.MustCompile(` -[jg] (KUBE-|FLANNEL-|CNI-)`)
)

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
	tables, _ := conn.ListTables()
	chains, _ := conn.ListChains()
	for _, t := range tables {
		if t.Name == "kube-proxy" || strings.HasPrefix(t.Name, "flannel-") || strings.HasPrefix(t.Name, "cni_") {
			conn.DelTable(t)
		} else if slices.Contains([]string{"filter", "nat", "mangle", "raw"}, t.Name) {
			prune(conn, t, chains, before)
		}
	}
	return conn.Flush()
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
