package hostprep

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// trustedCAs is mounted into the control plane's pods, and a confined kubelet may not make it.
const trustedCAs = "/etc/ssl/certs"

var policyName = regexp.MustCompile(`(?m)^\s*SELINUXTYPE\s*=\s*([\w.-]+)`)

// fileContexts returns the file in which the host's policy says which path gets which label.
func fileContexts(h host.Host) string {
	name := "targeted"
	if found := policyName.FindStringSubmatch(h.Text("/etc/selinux/config")); found != nil {
		name = found[1]
	}
	return path.Join("/etc/selinux", name, "contexts/files/file_contexts")
}

// equivalencesFile is the one that `semanage fcontext --equal` writes. Many hosts do not have semanage.
func equivalencesFile(h host.Host) string { return fileContexts(h) + ".subs" }

// hasContainerPolicy recognises Red Hat's container-selinux, and the reference policy that Debian has.
func hasContainerPolicy(h host.Host) bool {
	return strings.Contains(h.Text(fileContexts(h)), "/var/lib/containerd")
}

// equivalence has the policy label a path of ours as it labels the usual one.
type equivalence struct{ ours, usual string }

func (e equivalence) line() string { return e.ours + " " + e.usual + "\n" }

func (e equivalence) hasSpace() bool { return strings.ContainsFunc(e.ours, unicode.IsSpace) }

func dataFolders(n desired.Node) []equivalence {
	folders := []equivalence{
		{n.Cluster.Containerd.DataDir, "/var/lib/containerd"},
		{n.Cluster.Kubelet.DataDir, "/var/lib/kubelet"},
	}
	if component.HasExtra(n, catalog.LocalVolumes) { // The kubelet mounts them, and containerd relabels them.
		folders = append(folders, equivalence{config.Volumes, "/var/lib/kubelet"})
	}
	return folders
}

// equivalences leave out what an operator types, such as kubectl, which a policy might confine to other files.
func equivalences(n desired.Node) []equivalence {
	all := dataFolders(n)
	for _, name := range []string{"containerd", "containerd-shim-runc-v2", "runc", "kubelet"} {
		all = append(all, equivalence{config.Bin + name, "/usr/bin/" + name})
	}
	return all
}

// unlabelable lists the data folders that the file of equivalences has no way to quote.
func unlabelable(h host.Host, n desired.Node) (folders []string) {
	for _, folder := range dataFolders(n) {
		if folder.hasSpace() && h.CanRelabel() {
			folders = append(folders, folder.ours)
		}
	}
	return folders
}

// missingEquivalences passes over a path for which the site has one of its own.
func missingEquivalences(h host.Host, n desired.Node) []equivalence {
	have := "\n" + h.Text(equivalencesFile(h))
	return slices.DeleteFunc(equivalences(n), func(e equivalence) bool {
		return e.ours == e.usual || e.hasSpace() || strings.Contains(have, "\n"+e.ours+" ")
	})
}

// selinuxStep puts the runtime and the kubelet under the host's own policy for containers.
func selinuxStep(s *session.Session, n desired.Node) step.Step {
	h := s.Host
	var paths []string
	for _, e := range equivalences(n) {
		paths = append(paths, e.ours)
	}
	return step.Step{
		Name:  "label the runtime and the kubelet for SELinux",
		Phase: "host",
		Check: func(ctx context.Context) (changes []step.Change) {
			if !h.CanRelabel() || !hasContainerPolicy(h) {
				return nil
			}
			for _, e := range missingEquivalences(h, n) {
				changes = append(changes, step.Change{What: "SELinux does not label " + e.ours + " as " + e.usual})
			}
			wrong, _ := h.Run(ctx, append([]string{"restorecon", "-i", "-n", "-v"}, paths...)...) // Apply reports a failure.
			for line := range strings.Lines(string(wrong)) {
				changes = append(changes, step.Change{What: strings.TrimSpace(line)})
			}
			return changes
		},
		Apply: func(ctx context.Context) error {
			for _, e := range missingEquivalences(h, n) {
				if err := addEquivalence(ctx, s, e); err != nil {
					return err
				}
			}
			for _, folder := range dataFolders(n) { // What the programs make there inherits the label.
				if err := h.Files.MkdirAll(folder.ours, 0o711); err != nil {
					return err
				}
			}
			if err := h.Files.MkdirAll(trustedCAs, 0o755); err != nil {
				return err
			}
			return h.Relabel(ctx, append(paths, path.Dir(trustedCAs), trustedCAs))
		},
	}
}

func addEquivalence(ctx context.Context, s *session.Session, e equivalence) error {
	if err := s.Ledger.Remember(beforeEquivalence+e.line(), ""); err != nil {
		return err
	}
	return editEquivalences(ctx, s.Host, func(lines []string) []string {
		return append([]string{e.line()}, lines...)
	})
}

func removeEquivalence(ctx context.Context, h host.Host, line string) error {
	if !h.Exists(equivalencesFile(h)) {
		return nil
	}
	return editEquivalences(ctx, h, func(lines []string) []string {
		return slices.DeleteFunc(lines, func(other string) bool { return other == line })
	})
}

// editEquivalences goes round the ledger, as the rest of the file is the site's and may change.
func editEquivalences(ctx context.Context, h host.Host, edit func([]string) []string) error {
	file := equivalencesFile(h)
	text, err := h.Files.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	lines := edit(slices.Collect(strings.Lines(string(text))))
	if err := disk.Write(h.Files, file, []byte(strings.Join(lines, "")), 0o644); err != nil {
		return err
	}
	return h.Relabel(ctx, []string{file})
}
