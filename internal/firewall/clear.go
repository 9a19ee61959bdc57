package firewall

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/nftables"

	"github.com/kubeferry/kubeferry/internal/host"
)

var (
	ourChain = regexp.MustCompile(`^(KUBE-|FLANNEL-|CNI-)`)
	ourJump  = regexp.MustCompile(` -[jg] (KUBE-|FLANNEL-|CNI-)`)
)

// Tables lists the host's nftables tables, as FAMILY/NAME.
func Tables() []string {
	tables, _ := (&nftables.Conn{}).ListTables() // A kernel without nftables has none.
	var names []string
	for _, t := range tables {
		names = append(names, tableName(t))
	}
	return names
}

func tableName(t *nftables.Table) string { return fmt.Sprintf("%d/%s", t.Family, t.Name) }

// Clear removes the chains of the kubelet, kube-proxy, flannel and the CNI
// plugins, and leaves every other rule. Tables that are not among before go
// too, once nothing is in them.
func Clear(ctx context.Context, before []string) error {
	for _, tool := range []string{"iptables", "ip6tables"} {
		if host.Find(tool+"-save") == "" {
			continue
		}
		saved, err := host.Run(ctx, tool+"-save")
		if script := removal(string(saved)); err == nil && script != "" {
			cmd := host.Command(ctx, tool+"-restore", "--noflush", "--wait")
			cmd.Stdin = strings.NewReader(script)
			if _, err := host.Output(cmd); err != nil {
				return err
			}
		}
	}
	conn := &nftables.Conn{}
	tables, _ := conn.ListTables()
	for _, t := range tables {
		ours := t.Name == "kube-proxy" || strings.HasPrefix(t.Name, "flannel-") || strings.HasPrefix(t.Name, "cni_")
		if ours || !slices.Contains(before, tableName(t)) && unused(conn, t) {
			conn.DelTable(t)
		}
	}
	return conn.Flush()
}

// unused reports whether a table is one that iptables made and that does nothing.
func unused(conn *nftables.Conn, t *nftables.Table) bool {
	chains, err := conn.ListChainsOfTableFamily(t.Family)
	if err != nil || !slices.Contains([]string{"filter", "nat", "mangle", "raw"}, t.Name) {
		return false
	}
	return !slices.ContainsFunc(chains, func(c *nftables.Chain) bool {
		if c.Table.Name != t.Name {
			return false
		}
		rules, err := conn.GetRules(t, c)
		return err != nil || len(rules) > 0 || c.Policy == nil || *c.Policy != nftables.ChainPolicyAccept
	})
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
