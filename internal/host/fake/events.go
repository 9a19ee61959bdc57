package fake

import (
	"github.com/kubeferry/kubeferry/internal/node/etcd"
)

// Event is one of the types below.
type Event any

// Born says that an etcd cluster has come to be.
type Born struct {
	Machine *Machine
	Data    EtcdData
	// By is the process that rebuilt it from a database. It is nil for an etcd that started empty.
	By *Process
}

// Ejected says that a process has removed a member from etcd.
type Ejected struct {
	By     *Process
	Member etcd.Member
	// Running is the machine on which that member ran at the time, if any.
	Running *Machine
}

// Wrote says that a process has written a file.
type Wrote struct {
	By   *Process
	Path string
	Data []byte
}

// Deleted says that a process has removed some files.
type Deleted struct {
	By *Process
	// Files are their contents, by their paths.
	Files map[string][]byte
}

// Availability says whether any etcd has a quorum, and any API server is ready. It is sent when that changes.
type Availability struct{ Quorum, API bool }

func (w *World) emit(e Event) {
	if w.Observe != nil {
		w.Observe(e)
	}
}

func (w *World) noteAvailability() {
	var now Availability
	for _, m := range w.machines {
		now.Quorum = now.Quorum || m.etcd.serves()
		now.API = now.API || m.apiStore() != nil
	}
	if now != w.available {
		w.available = now
		w.emit(now)
	}
}
