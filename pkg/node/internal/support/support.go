// Package support gathers what someone far away needs to understand a node. It takes whatever it can get.
package support

import (
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/filetar"
	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/redact"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/internal/version"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/apps"
	"github.com/kubeferry/kubeferry/pkg/node/internal/bundles"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/hostprep"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const logLines = 2000

// Write writes a tar.gz of the node's logs, state and versions, and of its status, with secrets removed.
func Write(ctx context.Context, s *session.Session, status []byte, w io.Writer) error {
	files := filetar.Files{
		"version.txt": fmt.Appendf(nil, "nodeinstall %s %s\n", version.Number, bundles.Platform),
		"status.json": status,
	}
	addFiles(s, files)
	addLogs(ctx, s, files)
	files["host.txt"] = describeHost(ctx, s.Host)
	var secrets [][]byte
	if s.Kit != nil {
		settings := *s.Node().Cluster.WithoutLogins()
		settings.Addons = nil
		settings.Files = nil
		settings.API = settings.API.WithoutFiles()
		files["cluster.yaml"], _ = settings.Marshal()
		hideSiteValues(ctx, s, files)
		files["preflight.json"], _ = json.MarshalIndent(hostprep.Preflight(ctx, s), "", "  ")
		for name, data := range s.Kit.Files {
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

// hideSiteValues is for events and logs, which may quote an application's objects.
func hideSiteValues(ctx context.Context, s *session.Session, files filetar.Files) {
	for _, site := range apps.SiteSettings(ctx, s) {
		for name, data := range files {
			files[name] = []byte(site.Hide(string(data)))
		}
	}
}

func addFiles(s *session.Session, files filetar.Files) {
	wanted := slices.Concat(
		[]string{session.StateFile, session.LedgerFile, "/etc/hosts", "/etc/os-release", config.BalancerConfig},
		[]string{session.AssignmentsFile, session.OutcomesFile},
		s.Ledger.Group(component.UnitsGroup),
		s.Ledger.Group(component.SettingsGroup))
	for _, file := range wanted {
		if data, err := s.Host.Files.ReadFile(file); err == nil {
			files["files"+file] = data
		}
	}
}

// addLogs looks for every component that a node could have, as its kit may be lost.
func addLogs(ctx context.Context, s *session.Session, files filetar.Files) {
	const podLogs = "/var/log/pods"
	pods, _ := s.Host.Files.ReadDir(podLogs)
	for _, c := range component.Possible() {
		if unit := cmp.Or(c.Job.Unit, c.Unit); unit != "" {
			files["logs/"+unit+".log"] = []byte(s.Host.Units.Journal(ctx, unit, logLines))
		}
		for _, unit := range c.Helpers {
			files["logs/"+unit+".log"] = []byte(s.Host.Units.Journal(ctx, unit, logLines))
		}
		for _, pod := range pods {
			if c.PodLogs != "" && strings.HasPrefix(pod, c.PodLogs) {
				addPodLogs(s.Host, path.Join(podLogs, pod), files)
			}
		}
	}
}

func addPodLogs(h host.Host, dir string, files filetar.Files) {
	containers, _ := h.Files.ReadDir(dir)
	for _, container := range containers {
		logs, _ := h.Files.ReadDir(path.Join(dir, container))
		for _, log := range logs {
			if file := path.Join(dir, container, log); strings.HasSuffix(file, ".log") {
				files["logs"+strings.TrimPrefix(file, "/var/log")] = []byte(ui.Tail(h.Text(file), logLines))
			}
		}
	}
}

func describeHost(ctx context.Context, h host.Host) (text []byte) {
	commands := []string{
		"uname -a", "df -h", "ip address", "ip route", "ss -ltnup", "iptables-save", "systemctl --failed",
		"crictl pods", "crictl ps -a", "crictl images",
	}
	if h.Exists(config.AdminConf) {
		for _, kind := range []string{"nodes", "pods", "events", "apiservices", "storageclasses", "pv", "networkpolicies"} {
			commands = append(commands, "kubectl get "+kind+" -A -o wide --kubeconfig "+config.AdminConf)
		}
	}
	for _, command := range commands {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		out, err := h.Run(ctx, strings.Fields(command)...)
		cancel()
		text = fmt.Appendf(text, "\n$ %s\n%s", command, out)
		if err != nil {
			text = fmt.Appendln(text, err)
		}
	}
	return text
}
