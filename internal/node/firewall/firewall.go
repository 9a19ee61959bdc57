// Package firewall opens a node's ports in a firewall that is already on, keeps pods from denied
// networks, finds rules that block forwarding, and clears those that Kubernetes leaves.
// It never switches a firewall off.
package firewall

import (
	"context"
	"fmt"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host/command"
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
