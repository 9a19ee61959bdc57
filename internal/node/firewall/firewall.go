// Package firewall opens a node's ports in a firewall that is already on, and
// clears the rules that Kubernetes leaves. It never switches a firewall off.
package firewall

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host/command"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
)

// Opening is what a node must let in.
type Opening struct {
	// Ports are such as 6443/tcp and 30000-32767/udp.
	Ports []string
	// Calls are the ports that it must reach on other hosts, where outgoing traffic is denied too.
	Calls []string
	// Pods is the pod network, whose traffic is forwarded. It is empty on a node with no pods.
	Pods string
}

// Firewalld returns permanent configuration that adds to the site's own zones
// and edits none. Policies need firewalld 0.9.
func (o Opening) Firewalld(restart string) []ledger.File {
	var files []ledger.File
	add := func(kind, dir, name, attributes string, lines ...string) {
		text := fmt.Sprintf("<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<%s %s>\n  %s\n</%s>\n", kind, attributes, strings.Join(lines, "\n  "), kind)
		files = append(files, ledger.File{Path: "/etc/firewalld/" + dir + "/" + name + ".xml", Mode: 0o644, Data: []byte(text), Restart: []string{restart}})
	}
	between := func(from, to string) []string {
		return []string{`<ingress-zone name="` + from + `"/>`, `<egress-zone name="` + to + `"/>`}
	}
	ports := between("ANY", "HOST")
	for _, port := range o.Ports {
		number, protocol, _ := strings.Cut(port, "/")
		ports = append(ports, fmt.Sprintf(`<port port=%q protocol=%q/>`, number, protocol))
	}
	add("policy", "policies", "kubeferry-ports", `target="CONTINUE"`, ports...)
	if o.Pods != "" {
		add("zone", "zones", "kubeferry", `target="ACCEPT"`, fmt.Sprintf(`<source address=%q/>`, o.Pods))
		add("policy", "policies", "kubeferry-egress", `target="ACCEPT"`, between("kubeferry", "ANY")...)
		add("policy", "policies", "kubeferry-ingress", `target="ACCEPT"`, between("ANY", "kubeferry")...)
	}
	return files
}

// ReloadFirewalld puts the permanent configuration in force.
func ReloadFirewalld(ctx context.Context, commands command.Runner) error {
	_, err := commands.Run(ctx, command.New("firewall-cmd", "--reload"))
	return err
}

// UFWActive reports whether ufw is switched on.
func UFWActive(files disk.FS, commands command.Runner) bool {
	conf, _ := files.ReadFile("/etc/ufw/ufw.conf")
	return commands.Find("ufw") != "" && slices.Contains(strings.Fields(string(conf)), "ENABLED=yes")
}

// UFW returns ufw's rules, worded as `ufw show added` does.
func (o Opening) UFW() []string {
	var rules []string
	for _, port := range o.Ports {
		rules = append(rules, "allow "+strings.ReplaceAll(port, "-", ":"))
	}
	if o.Pods != "" {
		rules = append(rules, "allow from "+o.Pods, "route allow from "+o.Pods, "route allow to "+o.Pods)
	}
	return rules
}

var ufwDeniesOutgoing = regexp.MustCompile(`(?m)^DEFAULT_OUTPUT_POLICY=["']?(DROP|REJECT)`)

// UFWOutgoing returns the further rules for a ufw that denies outgoing traffic, or else none.
// A service needs no rule, as its address has become a pod's or an API server's by then.
func (o Opening) UFWOutgoing(files disk.FS) []string {
	defaults, _ := files.ReadFile("/etc/default/ufw")
	if !ufwDeniesOutgoing.Match(defaults) {
		return nil
	}
	var rules []string
	for _, port := range slices.Compact(slices.Sorted(slices.Values(o.Calls))) {
		rules = append(rules, "allow out "+strings.ReplaceAll(port, "-", ":"))
	}
	if o.Pods != "" {
		rules = append(rules, "allow out to "+o.Pods)
	}
	return rules
}

// MissingFromUFW returns those of the rules that ufw lacks.
func MissingFromUFW(ctx context.Context, commands command.Runner, rules []string) ([]string, error) {
	added, err := commands.Run(ctx, command.New("ufw", "show", "added"))
	return slices.DeleteFunc(rules, func(rule string) bool {
		return strings.Contains(string(added), "ufw "+rule+"\n") || strings.Contains(string(added), "ufw "+rule+" comment")
	}), err
}

// AddToUFW adds a rule.
func AddToUFW(ctx context.Context, commands command.Runner, rule string) error {
	_, err := commands.Run(ctx, command.New(strings.Fields("ufw "+rule+" comment kubeferry")...))
	return err
}

// DeleteFromUFW removes a rule. One that is not there is no error.
func DeleteFromUFW(ctx context.Context, commands command.Runner, rule string) error {
	words := strings.Fields("ufw " + rule)
	_, err := commands.Run(ctx, command.New(slices.Insert(words, slices.Index(words, "allow"), "delete")...))
	return err
}
