package node

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/kubeferry/kubeferry/internal/filetar"
	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/redact"
	"github.com/kubeferry/kubeferry/internal/node/systemd"
	"github.com/kubeferry/kubeferry/internal/version"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

const supportLines = 2000

// Support writes a tar.gz of this node's logs, state and versions, with secrets
// removed. It takes no key file, no kubeconfig and no log of an application.
func Support(ctx context.Context, w io.Writer) error {
	m, err := look(Options{DryRun: true})
	if err != nil {
		return err
	}
	defer m.close()
	files := filetar.Files{"version.txt": fmt.Appendf(nil, "nodeinstall %s %s\n", version.Number, platform)}
	status, err := m.status(ctx)
	if files["status.json"], _ = json.MarshalIndent(status, "", "  "); err != nil {
		files["status.json"] = []byte(err.Error())
	}
	for _, p := range slices.Concat([]string{stateFile, home + "/ledger.json", hostsFile, "/etc/os-release", config.BalancerConfig}, m.ledger.Group(unitsGroup), m.ledger.Group("settings")) {
		if data, err := os.ReadFile(p); err == nil {
			files["files"+p] = data
		}
	}
	for _, unit := range []string{config.Etcd, config.Containerd, config.Kubelet, config.Balancer, config.Agent} {
		files["logs/"+unit+".log"] = []byte(systemd.Journal(ctx, unit, supportLines))
	}
	for _, pods := range []string{"kube-system_kube-*", "kube-system_coredns-*", "kube-flannel_*"} {
		logs, _ := filepath.Glob("/var/log/pods/" + pods + "/*/*.log")
		for _, p := range logs {
			data, _ := os.ReadFile(p)
			files["logs"+strings.TrimPrefix(p, "/var/log")] = []byte(host.Tail(string(data), supportLines))
		}
	}
	m.describeHost(ctx, files)
	var secrets [][]byte
	if m.kit != nil {
		files["cluster.yaml"], _ = m.node.Cluster.Marshal()
		files["preflight.json"], _ = json.MarshalIndent(m.preflight(ctx), "", "  ")
		for name, data := range m.kit.Files {
			if strings.HasSuffix(name, ".key") {
				secrets = append(secrets, data)
			}
		}
	}
	for name, data := range files {
		files[name] = redact.Text(data, secrets...)
	}
	zipped := gzip.NewWriter(w)
	if err := files.Pack(zipped); err != nil {
		return err
	}
	return zipped.Close()
}

func (m *machine) describeHost(ctx context.Context, files filetar.Files) {
	commands := []string{"uname -a", "df -h", "ip address", "ip route", "ss -ltnup", "iptables-save", "systemctl --failed", "crictl pods", "crictl ps -a", "crictl images"}
	if m.node.Has(cluster.ControlPlane) {
		for _, kind := range []string{"nodes", "pods", "events"} {
			commands = append(commands, "kubectl get "+kind+" -A -o wide --kubeconfig "+config.AdminConf)
		}
	}
	for _, command := range commands {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		words := strings.Fields(command)
		out, err := host.Run(ctx, words[0], words[1:]...)
		cancel()
		if files["host.txt"] = fmt.Appendf(files["host.txt"], "\n$ %s\n%s", command, out); err != nil {
			files["host.txt"] = fmt.Appendln(files["host.txt"], err)
		}
	}
}
