package hostprep

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const (
	rootKubeconfig = "/root/.kube/config"
	// rootEtcdctl comes before the program in root's PATH. Variables would not get
	// through sudo, and etcdctl refuses to run with a variable and a flag of the same name.
	rootEtcdctl = "/usr/local/sbin/etcdctl"

	wrapperHead = "#!/bin/sh\n# Written by kubeferry."
	wrapperBody = ` It connects etcdctl to this node's etcd, unless the caller says how to connect.
program=%[1]s
if [ ! -r %[2]s.key ] ||
	[ -n "$ETCDCTL_ENDPOINTS$ETCDCTL_DISCOVERY_SRV$ETCDCTL_CACERT$ETCDCTL_CERT$ETCDCTL_KEY" ]; then
	exec "$program" "$@"
fi
for word; do
	case ${word%%%%=*} in
	--) break ;;
	--endpoints | --discovery-srv | -d* | --cacert | --cert | --key) exec "$program" "$@" ;;
	esac
done
exec "$program" --endpoints=%[4]s --cacert=%[3]s.crt --cert=%[2]s.crt --key=%[2]s.key "$@"
`
)

func etcdctlWrapper(program, pki string) []byte {
	return fmt.Appendf([]byte(wrapperHead), wrapperBody,
		program, pki+kit.EtcdPeer, pki+kit.EtcdCA, etcd.ClientURL("127.0.0.1"))
}

func rootFiles(n desired.Node) (files []ledger.File) {
	if n.Has(cluster.ControlPlane) {
		files = append(files, ledger.File{Path: rootKubeconfig, Link: config.AdminConf})
	}
	if n.Has(cluster.Etcd) {
		wrapper := etcdctlWrapper(config.Bin+"etcdctl", config.PKI)
		files = append(files, ledger.File{Path: rootEtcdctl, Mode: 0o755, Data: wrapper})
	}
	return files
}

// isSites reports whether something that kubeferry did not write is at a file's path.
func isSites(h host.Host, f ledger.File) bool {
	const longestWrapper = 4 << 10
	info, err := h.Files.Lstat(f.Path)
	switch {
	case err != nil:
		return false
	case f.Link != "":
		return info.Link != f.Link
	}
	return info.Size > longestWrapper || !strings.HasPrefix(h.Text(f.Path), wrapperHead)
}

// RootFiles are those that let root run kubectl and etcdctl with no flags. They give way to the site's own.
func RootFiles(h host.Host, n desired.Node) []ledger.File {
	return slices.DeleteFunc(rootFiles(n), func(f ledger.File) bool {
		dir := path.Dir(f.Path)
		isProgram := h.Files.Resolve(dir) == h.Files.Resolve(path.Clean(config.Bin)) // Fedora links sbin to bin.
		return isProgram || isSites(h, f) || h.Kernel.FilesystemOf(dir).ReadOnly
	})
}

// RootStep writes RootFiles. They are a convenience, so a failure stops nothing.
func RootStep(s *session.Session, n desired.Node) step.Step {
	return step.Step{
		Name:     "set up kubectl and etcdctl for root",
		Phase:    "programs",
		Optional: true,
		Check:    func(ctx context.Context) []step.Change { return s.Ledger.Diff(ctx, RootFiles(s.Host, n)) },
		Apply:    func(ctx context.Context) error { return s.Write(ctx, RootFiles(s.Host, n)...) },
	}
}

// SpareRootFiles keeps a reset from removing what the site has since put in their place.
func SpareRootFiles(s *session.Session, n desired.Node) {
	for _, f := range rootFiles(n) {
		if isSites(s.Host, f) {
			s.Ledger.Disown(f.Path)
		}
	}
}

// rootsCommand returns the file that root's own shell would run for a program.
func rootsCommand(h host.Host, name string) string {
	if name == path.Base(rootEtcdctl) && h.Exists(rootEtcdctl) {
		return rootEtcdctl
	}
	return config.Bin + name
}
