package fake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
	"github.com/kubeferry/kubeferry/internal/node/containerd"
	"github.com/kubeferry/kubeferry/internal/ocitar"
)

// imageIndex holds the images by name. It is on disk, so it outlasts a boot and not a reset.
const imageIndex = "/var/lib/containerd/io.containerd.metadata.v1.bolt/meta.db"

type image struct {
	ID               digest.Digest
	Program          Program
	Pinned, Unpacked bool
}

var parseImages = memo(func(data []byte) (images map[string]image) {
	_ = json.Unmarshal(data, &images) // A damaged index has no images.
	return images
})

func (m *Machine) images() map[string]image { return memfs.Parse(m.disk, imageIndex, parseImages) }

func (m *Machine) editImages(edit func(map[string]image)) {
	images := map[string]image{}
	maps.Copy(images, m.images())
	edit(images)
	data, _ := json.Marshal(images) // They are plain structs.
	m.disk.Put(imageIndex, string(data))
	m.world.touch()
}

// imageProgram returns what an image runs.
func (m *Machine) imageProgram(name string) (Program, error) {
	found := m.images()[name]
	if !found.Unpacked {
		return Program{}, fmt.Errorf("image %q: not found", name)
	}
	return found.Program, nil
}

// runtime is a process's host.Runtime.
type runtime struct{ *Process }

func (r runtime) use(ctx context.Context, do func(*Machine) error) error {
	return r.call(ctx, func() error {
		if !r.Machine.runs(containerdUnit) {
			return errors.New("containerd does not answer: connection refused")
		}
		return do(r.Machine)
	})
}

func (r runtime) Ready(ctx context.Context) error {
	return r.use(ctx, func(*Machine) error { return nil })
}

func (r runtime) Lacks(ctx context.Context, images []containerd.Image) []error {
	var have map[string]image
	_ = r.use(ctx, func(m *Machine) error { // With no answer, all are missing.
		have = m.images()
		return nil
	})
	faults := make([]error, len(images))
	for i, wanted := range images {
		for _, name := range wanted.Names {
			switch found := have[name]; {
			case found.ID != wanted.ID:
				faults[i] = fmt.Errorf("image %s is missing", name)
			case !found.Pinned:
				faults[i] = fmt.Errorf("image %s is not pinned", name)
			case !found.Unpacked:
				faults[i] = fmt.Errorf("image %s is not unpacked", name)
			}
		}
	}
	return faults
}

// Import runs beside a process's other steps. So that their order is the same in
// every run, it has an instant of its own, and is not among the changes that a Crash counts.
func (r runtime) Import(ctx context.Context, _ string, images []containerd.Image, open ocitar.Opener) error {
	if err := r.Ready(ctx); err != nil {
		return err
	}
	time.Sleep(time.Nanosecond)
	imported := map[string]image{}
	for _, wanted := range images {
		program, err := readImage(ctx, wanted, open)
		if err != nil {
			return err
		}
		for _, name := range wanted.Names {
			imported[name] = image{ID: wanted.ID, Program: program, Pinned: true}
		}
	}
	return r.now(func() error { return r.Machine.addImages(imported) })
}

func (m *Machine) addImages(imported map[string]image) error {
	m.editImages(func(images map[string]image) {
		for name, added := range imported {
			added.Unpacked = !m.failsToUnpack
			images[name] = added
		}
	})
	if m.failsToUnpack {
		return errors.New("ctr: failed to extract layer: no space left on device")
	}
	return nil
}

func readImage(ctx context.Context, wanted containerd.Image, open ocitar.Opener) (program Program, err error) {
	for _, b := range wanted.Blobs {
		content, err := open(ctx, b)
		if err != nil {
			return program, err
		}
		data, err := io.ReadAll(content)
		_ = content.Close()
		if err != nil {
			return program, err
		}
		if b.Digest == wanted.ID {
			program = parseProgram(data)
		}
	}
	return program, nil
}

func (r runtime) Unpin(ctx context.Context, id string) error {
	return r.use(ctx, func(m *Machine) error {
		// The kubelet may collect it at any time from now on, so it goes at once.
		m.editImages(func(images map[string]image) {
			maps.DeleteFunc(images, func(_ string, i image) bool { return i.ID.String() == id })
		})
		return nil
	})
}

func (r runtime) RemoveImage(ctx context.Context, id string) error { return r.Unpin(ctx, id) }

func (r runtime) RunOnce(ctx context.Context, name string, args []string) error {
	return exited(args, r.use(ctx, func(m *Machine) error {
		program, err := m.imageProgram(name)
		if err != nil {
			return err
		}
		return program.refuses(parseFlags(args))
	}))
}

func (r runtime) StaticPod(ctx context.Context, name string) (described containerd.Pod, err error) {
	err = r.use(ctx, func(m *Machine) error {
		if p := m.staticPods[name]; p != nil {
			described = containerd.Pod{
				Running:     p.running,
				Annotations: p.spec.annotations,
				Crashes:     p.restarts,
				LogPath:     podLog(name),
			}
		}
		return nil
	})
	return described, err
}

func (r runtime) RemovePods(ctx context.Context, which containerd.Pods) error {
	return r.use(ctx, func(m *Machine) error {
		return r.changing(func() error {
			m.removePods(which)
			return nil
		})()
	})
}

func (m *Machine) removePods(which containerd.Pods) {
	switch which {
	case containerd.AllPods:
		clear(m.staticPods)
		clear(m.pods)
	case containerd.ControlPlanePods:
		clear(m.staticPods)
	case containerd.OtherPods:
		clear(m.pods)
	case containerd.FlannelPod:
		delete(m.pods, flannelKey)
	}
	m.world.touch()
}

func (runtime) Close() {}
