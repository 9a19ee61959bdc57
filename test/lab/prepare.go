package lab

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/kubeferry/kubeferry/test/lab/internal/cache"
	"github.com/kubeferry/kubeferry/test/lab/internal/parts"
	"github.com/kubeferry/kubeferry/test/lab/internal/publish"
)

// DefaultKubernetes is served when no release is named. conda-forge has it.
const DefaultKubernetes = "v1.34.3"

// Release selects the versions that can vary, in the form v1.34.3. An empty
// field means the default.
type Release struct {
	Kubernetes, Etcd, CoreDNS, Crictl string
	// Arm64 serves it for arm64 as well as for this machine.
	Arm64 bool
}

func (r Release) withDefaults() Release {
	r.Kubernetes = cmp.Or(r.Kubernetes, DefaultKubernetes)
	r.Etcd = cmp.Or(r.Etcd, parts.EtcdVersion)
	r.CoreDNS = cmp.Or(r.CoreDNS, parts.CoreDNSVersion)
	r.Crictl = cmp.Or(r.Crictl, parts.CrictlVersion)
	return r
}

// Prepare installs, builds and caches all that StartUpstream and Up need.
func Prepare(ctx context.Context, log io.Writer, releases ...Release) error {
	c, err := cache.Open(log)
	if err != nil {
		return err
	}
	_, err = prepare(ctx, c, releases)
	return err
}

// Tool returns the path of skopeo, crane or cosign, installing it on first use.
func Tool(ctx context.Context, name string) (string, error) {
	c, err := cache.Open(nil)
	if err != nil {
		return "", err
	}
	return parts.Tool(ctx, c, name)
}

// InstallRPMTools gives this machine dnf and createrepo_c.
func InstallRPMTools(ctx context.Context) error {
	c, err := cache.Open(nil)
	if err != nil {
		return err
	}
	return parts.RPMTools(ctx, c)
}

// stock is what an upstream serves. It lives in the cache and is only read.
type stock struct {
	cache    *cache.Cache
	arch     string
	registry string // the docker-registry program

	mu      sync.Mutex
	folders []string                 // trees of files, by URL without the scheme
	images  map[string]v1.ImageIndex // by upstream name
}

func prepare(ctx context.Context, c *cache.Cache, releases []Release) (*stock, error) {
	if len(releases) == 0 {
		releases = []Release{{}}
	}
	valid := regexp.MustCompile(`^v\d+\.\d+\.\d+$`)
	for _, r := range releases {
		r = r.withDefaults()
		for _, version := range []string{r.Kubernetes, r.Etcd, r.CoreDNS, r.Crictl} {
			if !valid.MatchString(version) {
				return nil, fmt.Errorf("prepare %q: versions have the form v1.34.3", version)
			}
		}
	}

	s := newStock(c, parts.Native)
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error {
		_, err := parts.HostRoot(groupCtx, c, nil)
		return err
	})
	group.Go(func() (err error) {
		s.registry, err = parts.Registry(groupCtx, c)
		return err
	})
	group.Go(func() error { return s.fill(groupCtx, releases) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return s, s.addArm64(ctx, slices.DeleteFunc(slices.Clone(releases), func(r Release) bool { return !r.Arm64 }))
}

func newStock(c *cache.Cache, arch string) *stock {
	return &stock{cache: c, arch: arch, images: map[string]v1.ImageIndex{}}
}

func (s *stock) addArm64(ctx context.Context, releases []Release) (err error) {
	if len(releases) == 0 || s.arch == "arm64" {
		return nil
	}
	other := newStock(s.cache, "arm64")
	if err := other.fill(ctx, releases); err != nil {
		return err
	}
	s.folders = append(s.folders, other.folders...)
	for name, index := range other.images {
		if s.images[name], err = publish.Merge(s.images[name], index); err != nil {
			return err
		}
	}
	return nil
}

// maker makes a part for an architecture, and returns its path.
type maker func(ctx context.Context, c *cache.Cache, arch string) (string, error)

// at picks one version of a part that has several.
func at(get func(context.Context, *cache.Cache, string, string) (string, error), version string) maker {
	return func(ctx context.Context, c *cache.Cache, arch string) (string, error) {
		return get(ctx, c, arch, version)
	}
}

// fill makes and packs every part for the stock's architecture.
func (s *stock) fill(ctx context.Context, releases []Release) error {
	group, ctx := errgroup.WithContext(ctx)
	base := sync.OnceValues(func() (publish.Base, error) {
		root, err := parts.ImageRoot(ctx, s.cache, s.arch)
		if err != nil {
			return publish.Base{}, err
		}
		return publish.SplitBase(root)
	})
	// part makes one part in the background and then packs it.
	part := func(get maker, pack func(string, publish.Base) error) {
		group.Go(func() error {
			path, err := get(ctx, s.cache, s.arch)
			if err != nil {
				return err
			}
			layers, err := base()
			if err != nil {
				return err
			}
			return pack(path, layers)
		})
	}

	part(parts.Runtime, func(dir string, _ publish.Base) error {
		return s.add(ctx, publish.RuntimeFiles(dir, s.arch))
	})
	part(parts.Runc, func(runc string, _ publish.Base) error {
		return s.add(ctx, []publish.Download{publish.RuncFile(runc, s.arch)})
	})
	part(parts.Addons, func(dir string, base publish.Base) error {
		return s.add(ctx, nil, publish.FlannelImage(base, dir))
	})
	part(parts.FlannelCNI, func(dir string, base publish.Base) error {
		return s.add(ctx, nil, publish.FlannelCNIImage(base, dir))
	})
	part(parts.Programs, func(dir string, _ publish.Base) error {
		return s.add(ctx, nil, publish.ProgramImages(dir)...)
	})
	for _, r := range releases {
		r = r.withDefaults()
		part(at(parts.Etcd, r.Etcd), func(dir string, _ publish.Base) error {
			return s.add(ctx, []publish.Download{publish.EtcdFile(dir, s.arch, r.Etcd)})
		})
		part(at(parts.Kubernetes, r.Kubernetes), func(dir string, base publish.Base) error {
			files := publish.KubernetesFiles(dir, s.arch, r.Kubernetes)
			return s.add(ctx, files, publish.KubernetesImages(base, dir, r.Kubernetes)...)
		})
		part(at(parts.CoreDNS, r.CoreDNS), func(dir string, _ publish.Base) error {
			return s.add(ctx, nil, publish.CoreDNSImage(dir, r.CoreDNS))
		})
		part(at(parts.Crictl, r.Crictl), func(dir string, _ publish.Base) error {
			return s.add(ctx, []publish.Download{publish.CrictlFile(dir, s.arch, r.Crictl)})
		})
	}
	return group.Wait()
}

func (s *stock) add(ctx context.Context, downloads []publish.Download, images ...publish.Image) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, download := range downloads {
		dir, err := download.Get(ctx, s.cache)
		if err != nil {
			return err
		}
		if !slices.Contains(s.folders, dir) {
			s.folders = append(s.folders, dir)
		}
	}
	for _, image := range images {
		image.Arch = s.arch
		index, err := image.Get(ctx, s.cache)
		if err != nil {
			return err
		}
		for _, tag := range image.Tags {
			s.images[image.Repository+":"+tag] = index
		}
	}
	return nil
}
