package fake

import (
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/kube"
)

// FillEtcd grows the database to its quota, with live data or else with old revisions.
func (w *World) FillEtcd(live bool) error {
	return w.asUser(func(e *etcdServer) error {
		room := max(0, e.quota()-e.state.size(e.member))
		e.commit(func(s *etcdState) {
			if live {
				s.live += room
			} else {
				s.history += room
			}
			s.raise(etcd.Alarm{Member: e.member, Kind: etcd.NoSpace})
		})
		return nil
	})
}

// FlawEtcd makes the data of the machine's serving member differ from the others'. With detected, etcd notices.
func (m *Machine) FlawEtcd(detected bool) {
	m.world.edit(func() {
		e := m.etcd
		if !e.serves() {
			return
		}
		e.flaw = len(m.world.states)
		e.commit(func(s *etcdState) {
			if detected {
				s.raise(etcd.Alarm{Member: e.member, Kind: etcd.Corrupt})
			}
		})
	})
}

// Uncordon is `kubectl uncordon`.
func (w *World) Uncordon(node string) error {
	var patch kube.NodePatch
	patch.Spec.Unschedulable = new(false)
	return w.asUser(func(e *etcdServer) error { return e.patchNode(node, patch) })
}

// SetImage is `kubectl set image` on a workload, which is named as in "DaemonSet/kube-proxy".
func (w *World) SetImage(workload, image string) error {
	return w.asUser(func(e *etcdServer) error {
		edited := e.state.api.objects[workload]
		edited.edited = true
		edited.pods = new(*edited.pods)
		edited.pods.image = image
		return e.write(func(s *etcdState) { s.api.objects = with(s.api.objects, workload, edited) })
	})
}
