package config

import (
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// PodCopies is the folder of the static pods' copies of files.
const PodCopies = "/etc/kubernetes/site/"

// copyPath is where a static pod's copy of a file is. The name follows from the content, so a
// new version changes nothing for the running pod, and reaches the next one with its manifest.
func copyPath(name string, data []byte) string {
	return fmt.Sprintf("%s%.12s-%.100s", PodCopies, digest.FromBytes(data).Encoded(), name)
}

// mount gives a static pod a copy at some path.
type mount struct {
	copied ledger.File
	at     string
}

// SiteFiles returns the site's own files that the node has, each with the units that read it.
func (n Node) SiteFiles() []ledger.File {
	own := n.Cluster.FilesOf(n.Node)
	if len(own) == 0 {
		return nil
	}
	var units []string
	if n.Has(cluster.Etcd) {
		units = append(units, Etcd)
	}
	if n.Kubernetes() {
		units = append(units, Containerd, Kubelet)
	}
	files := make([]ledger.File, len(own))
	for i, f := range own {
		files[i] = ledger.File{Path: f.Path, Mode: f.Permissions(), Data: f.Data(), Secret: true, Tracked: true}
		if strings.HasPrefix(f.Path, UnitDir) {
			files[i].Restart = []string{Reload}
		}
	}
	for _, unit := range units {
		for _, read := range n.filesReadBy(strings.TrimSuffix(unit, ".service")) {
			i := slices.IndexFunc(files, func(f ledger.File) bool { return f.Path == read.Path })
			files[i].Restart = append(files[i].Restart, unit)
		}
	}
	return files
}

// filesReadBy returns the node's files whose path is in a program's settings, or in another file that it reads.
func (n Node) filesReadBy(program string) []cluster.File {
	unread := n.Cluster.FilesOf(n.Node)
	named, _ := json.Marshal(n.settingsOf(program)) // They were read from JSON.
	isRead := func(f cluster.File) bool {
		isDropIn := path.Dir(f.Path) == UnitDir+program+".service.d"
		return isDropIn || slices.Contains(f.ReadBy, program) || mentions(named, f.Path)
	}
	var read []cluster.File
	for i := slices.IndexFunc(unread, isRead); i >= 0; i = slices.IndexFunc(unread, isRead) {
		read = append(read, unread[i])
		named = append(named, unread[i].Data()...)
		unread = slices.Delete(unread, i, i+1)
	}
	return read
}

// mentions reports whether a text has a path, and not only a longer one that starts with it.
func mentions(text []byte, path string) bool {
	return regexp.MustCompile(regexp.QuoteMeta(path) + `($|[^\w./-])`).Match(text)
}

func (n Node) settingsOf(program string) []any {
	c := n.Cluster
	var settings []any
	switch program {
	case "etcd":
		return []any{c.Etcd}
	case "containerd":
		return []any{c.Containerd}
	case "kubelet":
		return []any{c.Kubelet}
	case APIServer:
		settings = []any{c.API, c.Kubeadm.Config["apiServer"]}
	case ControllerManager:
		settings = []any{c.ControllerManager, c.Kubeadm.Config["controllerManager"]}
	case Scheduler:
		settings = []any{c.Scheduler, c.Kubeadm.Config["scheduler"]}
	}
	for _, p := range c.Kubeadm.Patches {
		if p.Target == program {
			settings = append(settings, p.Patch)
		}
	}
	return settings
}

func (n Node) mountsOf(pod string, api apiFiles) []mount {
	var mounts []mount
	if pod == APIServer {
		mounts = api.mounts()
	}
	for _, f := range n.filesReadBy(pod) {
		mounts = append(mounts, mount{secret(copyPath(path.Base(f.Path), f.Data()), f.Data()), f.Path})
	}
	return mounts
}

// StaticPodFiles returns the copies that the static pods mount.
func (n Node) StaticPodFiles() ([]ledger.File, error) {
	if !n.Has(cluster.ControlPlane) {
		return nil, nil
	}
	api, err := newAPIFiles(n.Cluster)
	var files []ledger.File
	for _, pod := range StaticPods() {
		for _, m := range n.mountsOf(pod, api) {
			if !slices.ContainsFunc(files, func(f ledger.File) bool { return f.Path == m.copied.Path }) {
				files = append(files, m.copied)
			}
		}
	}
	return files, err
}

// mountsPatch returns the strategic merge patch that gives a static pod its files, or nil if it has none.
func (n Node) mountsPatch(pod string, api apiFiles) ([]byte, error) {
	spec := corev1.PodSpec{Containers: []corev1.Container{{Name: pod}}}
	add := func(source string, kind corev1.HostPathType, m corev1.VolumeMount) {
		m.Name = fmt.Sprintf("kubeferry-%d", len(spec.Volumes))
		onHost := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: source, Type: &kind}}
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: m.Name, VolumeSource: onHost})
		spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts, m)
	}
	for _, m := range n.mountsOf(pod, api) {
		add(m.copied.Path, corev1.HostPathFile, corev1.VolumeMount{MountPath: m.at, ReadOnly: true})
	}
	if pod == APIServer && api.audits() {
		add(AuditLogs, corev1.HostPathDirectoryOrCreate, corev1.VolumeMount{MountPath: AuditLogs})
	}
	if len(spec.Volumes) == 0 {
		return nil, nil
	}
	return json.Marshal(map[string]corev1.PodSpec{"spec": spec})
}
