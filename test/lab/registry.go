package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kubeferry/kubeferry/test/lab/internal/command"
)

const registryConfig = `version: 0.1
log: {level: info, accesslog: {disabled: true}}
http: {addr: "127.0.0.1:0", secret: lab}
storage:
  filesystem: {rootdirectory: %q}
  delete: {enabled: true}
`

// registry is a running docker-registry. It keeps every upstream registry's
// repositories under that registry's name.
type registry struct {
	address string
	stop    func()
}

func startRegistry(ctx context.Context, program, dir string) (*registry, error) {
	config := filepath.Join(dir, "registry.yaml")
	if err := os.WriteFile(config, fmt.Appendf(nil, registryConfig, filepath.Join(dir, "registry")), 0o600); err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(dir, "registry.log"))
	if err != nil {
		return nil, err
	}

	life, end := context.WithCancel(context.WithoutCancel(ctx))
	ctx, giveUp := context.WithTimeout(ctx, time.Minute)
	defer giveUp()
	cmd := command.New(life, program, "serve", config)
	// An empty environment, since REGISTRY_* variables override the file.
	cmd.Stdout, cmd.Stderr, cmd.Env = log, log, []string{}
	ended := make(chan struct{})
	go func() {
		// The registry dies with this thread, and so with a killed caller.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		_, _ = fmt.Fprintln(log, "docker-registry ended:", cmd.Run())
		_ = log.Close()
		giveUp()
		close(ended)
	}()
	r := &registry{stop: func() { end(); <-ended }}

	// Only the log tells which port the kernel chose.
	listening := regexp.MustCompile(`listening on (127\.0\.0\.1:\d+)"`)
	err = command.Poll(ctx, func() error {
		output, _ := os.ReadFile(log.Name())
		match := listening.FindSubmatch(output)
		if match == nil {
			return fmt.Errorf("docker-registry is not listening:\n%s", output)
		}
		r.address = string(match[1])
		return nil
	})
	if err != nil {
		r.stop()
		return nil, err
	}
	return r, nil
}

// local maps an upstream image name to its name in this registry.
func (r *registry) local(ref string) (name.Reference, error) {
	return name.ParseReference(r.address+"/"+ref, name.Insecure)
}

func (r *registry) push(ctx context.Context, images map[string]v1.ImageIndex) error {
	all := map[name.Reference]remote.Taggable{}
	for ref, index := range images {
		local, err := r.local(ref)
		if err != nil {
			return err
		}
		all[local] = index
	}
	if err := remote.MultiWrite(all, remote.WithContext(ctx)); err != nil {
		return fmt.Errorf("push images: %w", err)
	}
	return nil
}

func (r *registry) get(ctx context.Context, ref string) (*remote.Descriptor, error) {
	local, err := r.local(ref)
	if err != nil {
		return nil, err
	}
	descriptor, err := remote.Get(local, remote.WithContext(ctx))
	if err != nil {
		return nil, fmt.Errorf("resolve %s: %w", ref, err)
	}
	return descriptor, nil
}

// Registry returns the registry's host:port. It speaks plain HTTP and accepts pushes.
func (u *Upstream) Registry() string { return u.registry.address }

// Digest resolves a full upstream name, such as registry.k8s.io/pause:3.10.1.
func (u *Upstream) Digest(ctx context.Context, ref string) (string, error) {
	descriptor, err := u.registry.get(ctx, ref)
	if err != nil {
		return "", err
	}
	return descriptor.Digest.String(), nil
}

// Retag makes the tag ref, new or not, point at the content of to, which may
// be in another repository. The old content stays available by digest.
func (u *Upstream) Retag(ctx context.Context, ref, to string) error {
	descriptor, err := u.registry.get(ctx, to)
	if err != nil {
		return err
	}
	local, err := u.registry.local(ref)
	if err == nil {
		err = remote.Push(local, descriptor, remote.WithContext(ctx))
	}
	if err != nil {
		return fmt.Errorf("retag %s: %w", ref, err)
	}
	return nil
}
