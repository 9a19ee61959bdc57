package etcdops

import (
	"path"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const asidePrefix = "aside-"

// MoveAside keeps a stopped member's data inside its data folder, which may be
// a mount of its own, with the kit whose key decrypts its secrets.
func MoveAside(s *session.Session, c *cluster.Cluster) error {
	data := component.EtcdData(c)
	aside := path.Join(c.Etcd.DataDir, asidePrefix+session.Stamp(time.Now()))
	for s.Host.Exists(aside) { // The clock may have stepped back.
		aside += "-again"
	}
	if err := moveLogAside(s, c, aside); err != nil || !s.Host.Exists(data) {
		return err
	}
	if err := s.Host.Files.MkdirAll(aside, 0o700); err != nil {
		return err
	}
	if s.Kit != nil {
		if err := disk.Write(s.Host.Files, path.Join(aside, s.Kit.Node.Name+".kit"), s.Kit.Raw, 0o600); err != nil {
			s.Out.Linef("note: the kit could not be kept beside etcd's data: %v", err)
		}
	}
	if err := s.Host.Files.Rename(data, path.Join(aside, "member")); err != nil {
		return err
	}
	s.Out.Linef("etcd's old data is now in %s", aside)
	return nil
}

func hasSeparateLog(c *cluster.Cluster) bool {
	return !strings.HasPrefix(component.EtcdLog(c), component.EtcdData(c)+"/")
}

// moveLogAside renames a separate log where it is, with the name of its data's new folder at the end.
func moveLogAside(s *session.Session, c *cluster.Cluster, aside string) error {
	log := component.EtcdLog(c)
	if !hasSeparateLog(c) || !s.Host.Exists(log) {
		return nil
	}
	kept := log + "-" + path.Base(aside)
	if err := s.Host.Files.Rename(log, kept); err != nil {
		return err
	}
	s.Out.Linef("etcd's log is now in %s", kept)
	return nil
}
