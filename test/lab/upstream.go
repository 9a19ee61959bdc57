package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"sync"
	"time"

	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/test/lab/internal/cache"
	"github.com/kubeferry/kubeferry/test/lab/internal/parts"
	"github.com/kubeferry/kubeferry/test/lab/internal/publish"
)

// WorkloadImage has the entrypoint /workload, with the subcommands
// "serve [ADDR]", which answers HTTP with its hostname, and "get URL".
const WorkloadImage = "registry.example.com/lab/workload:v1"

// HyperkubeURL is where PublishHyperkube puts hyperkube.
const HyperkubeURL = "https://files.example.com/hyperkube"

// Upstream stands in for the registries and release pages of the internet.
type Upstream struct {
	stock    *stock
	scratch  *scratch // all that a test can change
	registry *registry
	files    *http.Server
	close    func() error
}

// StartUpstream prepares the releases and serves them on loopback until Close.
func StartUpstream(ctx context.Context, log io.Writer, releases ...Release) (*Upstream, error) {
	c, err := cache.Open(log)
	if err != nil {
		return nil, err
	}
	u := &Upstream{}
	u.close = sync.OnceValue(u.stop)
	if u.stock, err = prepare(ctx, c, releases); err != nil {
		return nil, err
	}
	if u.scratch, err = newScratch(ctx, c); err != nil {
		return nil, err
	}
	if err := u.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start upstream: %w", err), u.Close())
	}
	return u, nil
}

func (u *Upstream) start(ctx context.Context) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	u.files = &http.Server{Addr: listener.Addr().String(), Handler: http.HandlerFunc(u.serveFile), ReadHeaderTimeout: time.Minute}
	go func() { _ = u.files.Serve(listener) }()

	if u.registry, err = startRegistry(ctx, u.stock.registry, u.scratch.dir); err != nil {
		return err
	}
	return u.registry.push(ctx, u.stock.images)
}

// Close stops the servers and discards whatever was published or retagged.
func (u *Upstream) Close() error { return u.close() }

func (u *Upstream) stop() error {
	var err error
	if u.files != nil {
		err = u.files.Close()
	}
	if u.registry != nil {
		u.registry.stop()
	}
	return errors.Join(err, u.scratch.remove())
}

// Mirrors returns the FROM=TO values of the --mirror flags that lead here.
func (u *Upstream) Mirrors() []string {
	var mirrors []string
	for _, host := range []string{"registry.k8s.io", "ghcr.io", "docker.io", "registry.example.com"} {
		mirrors = append(mirrors, host+"="+u.Registry()+"/"+host)
	}
	for _, host := range []string{"dl.k8s.io", "github.com", "get.helm.sh", "files.example.com"} {
		mirrors = append(mirrors, "https://"+host+"=http://"+u.files.Addr+"/"+host)
	}
	return append(mirrors, "http://deb.debian.org=http://"+u.files.Addr+"/deb.debian.org")
}

// PublishDebian serves a suite's signed indexes, and some of its packages with their dependencies.
func (u *Upstream) PublishDebian(ctx context.Context, suite string, packages ...string) error {
	dir, err := parts.DebianMirror(ctx, u.stock.cache, suite, parts.Native, packages)
	if err != nil {
		return err
	}
	return os.CopyFS(u.published(), os.DirFS(dir))
}

// PublishHelm serves the catalog's Helm, which it builds on first use.
func (u *Upstream) PublishHelm(ctx context.Context) error {
	version := catalog.Helm().Version
	dir, err := parts.Helm(ctx, u.stock.cache, parts.Native, version)
	if err != nil {
		return err
	}
	return u.stock.add(ctx, []publish.Download{publish.HelmFile(dir, parts.Native, version)})
}

// Spec returns a bundle.yaml for r, to which images and files can be appended.
func (u *Upstream) Spec(r Release) string {
	r = r.withDefaults()
	return fmt.Sprintf(`apiVersion: kubeferry/v1
kind: Bundle
name: lab
kubernetes: %s
components:
  etcd: {version: %s}
  containerd: {version: %s}
  runc: {version: %s}
  cni-plugins: {version: %s}
  crictl: {version: %s}
  coredns: {version: %s}
  flannel: {version: %s}
`, r.Kubernetes, r.Etcd, parts.ContainerdVersion, parts.RuncVersion, parts.CNIVersion,
		r.Crictl, r.CoreDNS, parts.FlannelVersion)
}

// PublishFile serves content at an upstream URL, in place of anything there.
func (u *Upstream) PublishFile(rawURL string, content io.Reader) error {
	parsed, err := url.Parse(rawURL)
	if err == nil {
		err = replaceFile(filepath.Join(u.published(), path.Join("/", parsed.Host, parsed.Path)), content)
	}
	if err != nil {
		return fmt.Errorf("publish %s: %w", rawURL, err)
	}
	return nil
}

// PublishHyperkube serves hyperkube 1.15.4 at HyperkubeURL. It needs micromamba.
func (u *Upstream) PublishHyperkube(ctx context.Context) error {
	program, err := parts.Hyperkube(ctx, u.stock.cache)
	if err != nil {
		return err
	}
	file, err := os.Open(program)
	if err != nil {
		return err
	}
	return errors.Join(u.PublishFile(HyperkubeURL, file), file.Close())
}

func (u *Upstream) published() string { return filepath.Join(u.scratch.dir, "files") }

func (u *Upstream) serveFile(w http.ResponseWriter, r *http.Request) {
	files := filesIn([]string{u.published()}, r.URL.Path)
	if len(files) == 0 {
		files = filesIn(u.stock.folders, r.URL.Path)
	}
	switch len(files) {
	case 0:
		http.NotFound(w, r)
	case 1:
		http.ServeFile(w, r, files[0])
	default: // Each architecture has its lines of one checksum file.
		for _, file := range files {
			lines, _ := os.ReadFile(file) // The client reports a missing checksum.
			_, _ = w.Write(lines)
		}
	}
}

func filesIn(folders []string, name string) (files []string) {
	for _, folder := range folders {
		file := filepath.Join(folder, path.Join("/", name))
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			files = append(files, file)
		}
	}
	return files
}

// replaceFile renames into place, so that a download in progress is not disturbed.
func replaceFile(target string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(target), ".new-")
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), target)
}
