// Package rig drives kubeferry's own commands in the lab, as a user would. The
// end-to-end tests, the benchmarks, the demo and the rehearsal share it.
package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/kubeferry/kubeferry/internal/parallel"
	"github.com/kubeferry/kubeferry/test/lab"
)

// Up is what the manual has a user type on every node.
const Up = "sudo ./nodeinstall up k8s.tar --kit site/kits"

// Five is the cluster that the manual uses. A host's name gives its roles: see ClusterFile.
func Five() []string { return []string{"cp1", "cp2", "cp3", "w1", "w2"} }

// Settings are the lines of a cluster file that hosts on a shared kernel need.
const Settings = `containerd: {config: {plugins: {io.containerd.cri.v1.runtime: {restrict_oom_score_adj: true}}}}
kubeProxy: {config: {conntrack: {maxPerCore: 0}}}
preflight: {waive: [cgroups]}
`

// ClusterFile describes hosts in the lab's order. Those named cp* are etcd and
// control plane, e* etcd alone, api* control plane alone, and the rest workers.
// A name of "-" leaves its address out.
func ClusterFile(hosts ...string) string {
	text := "apiVersion: kubeferry/v1\nkind: Cluster\nname: lab\n" + Settings + "nodes:\n"
	for i, name := range hosts {
		roles := map[string]string{"cp": "etcd, control-plane", "e": "etcd", "api": "control-plane"}[strings.TrimRight(name, "0123456789")]
		if roles == "" {
			roles = "worker"
		}
		if name != "-" {
			text += fmt.Sprintf("  - {name: %s, address: 10.77.0.%d, roles: [%s]}\n", name, 11+i, roles)
		}
	}
	return text
}

// Desk is the connected side: a folder, and the commands that fill it.
type Desk struct {
	// Bin holds bundle and nodeinstall, and Dir is where they run.
	Bin, Dir string
}

// Run runs a shell script in the folder, with the commands on PATH.
func (d Desk) Run(ctx context.Context, script string) (string, error) {
	bin, err := filepath.Abs(d.Bin)
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "sh", "-ec", script)
	cmd.Dir, cmd.Env = d.Dir, append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"))
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", script, err, out)
	}
	return string(out), err
}

// Write puts a file in the folder.
func (d Desk) Write(name, text string) error {
	path := filepath.Join(d.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o644)
}

// Bundle locks a spec against the upstream and builds NAME.tar, with any more flags.
func (d Desk) Bundle(ctx context.Context, up *lab.Upstream, name, spec, flags string) error {
	if err := d.Write(name+".yaml", spec); err != nil {
		return err
	}
	common := fmt.Sprintf("-f %s.yaml --lock %[1]s.lock --cache .cache --mirror %s", name, strings.Join(up.Mirrors(), " --mirror "))
	_, err := d.Run(ctx, fmt.Sprintf("bundle lock %s\nbundle build %[1]s -o %s.tar %s", common, name, flags))
	return err
}

// Site makes the folder "site" for a cluster file.
func (d Desk) Site(ctx context.Context, clusterFile string) error {
	if err := d.Write("cluster.yaml", clusterFile); err != nil {
		return err
	}
	_, err := d.Run(ctx, "nodeinstall site create cluster.yaml -o site")
	return err
}

// Script readies a command from the manual for a lab host: it runs in the media's folder, already as root.
func Script(commands string) string {
	return "set -e; cd /media/usb; export KUBECONFIG=/etc/kubernetes/admin.conf\n" + strings.ReplaceAll(commands, "sudo ", "")
}

// Everywhere runs commands on all the hosts at once, and returns what each printed.
func Everywhere(ctx context.Context, hosts []*lab.Host, commands string) ([]string, error) {
	outputs := make([]string, len(hosts))
	return outputs, parallel.Each(ctx, len(hosts), hosts, func(i int, h *lab.Host) (err error) {
		outputs[i], err = h.Run(ctx, Script(commands))
		return err
	})
}
