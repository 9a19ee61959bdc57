// Package resolve has apt or dnf work out which files some packages need, from a distribution's
// signed indexes. The tool sees none of this machine's own sources, settings or packages.
package resolve

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/distro"
	"github.com/kubeferry/kubeferry/internal/fetch"
	"github.com/kubeferry/kubeferry/internal/ui"
)

// Repository is where packages are published. Suites and Components are apt's alone.
type Repository struct {
	URL                string
	Suites, Components []string
	// Key is the file of the OpenPGP keys that may sign its index.
	Key string
}

// Request asks for packages and all that they depend on, as for a host that has nothing installed.
type Request struct {
	OS, Platform string
	Names        []string
	Repositories []Repository
}

// Download is a package file that the tool has checked against a signed index.
type Download struct {
	// URL is upstream's, whichever mirror served it.
	URL    string
	Path   string
	Digest digest.Digest
}

// job is one request at work in a folder.
type job struct {
	Request
	dir   string
	relay *relay
}

// Resolve downloads the request's packages into an empty folder.
func Resolve(ctx context.Context, client *fetch.Client, dir string, r Request) ([]Download, error) {
	format, err := distro.FormatOf(r.OS)
	if err != nil {
		return nil, err
	}
	relay, err := startRelay(ctx, client, r.Repositories)
	if err != nil {
		return nil, err
	}
	defer relay.close()
	j := job{Request: r, dir: dir, relay: relay}
	download := j.withAPT
	if format == distro.RPM {
		download = j.withDNF
	}
	if err := download(ctx); err != nil {
		return nil, errors.Join(relay.failure(), err)
	}
	return j.downloads(ctx, format)
}

const downloadFolder = "downloads"

func (j job) downloads(ctx context.Context, format distro.Format) ([]Download, error) {
	entries, err := os.ReadDir(j.path(downloadFolder))
	if err != nil {
		return nil, err
	}
	var all []Download
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != "."+string(format) {
			continue
		}
		d := Download{Path: j.path(downloadFolder, entry.Name())}
		if d.Digest, err = blob.SumFile(ctx, d.Path); err != nil {
			return nil, err
		}
		if d.URL = j.relay.origin(d.Digest); d.URL == "" {
			return nil, fmt.Errorf("the index sent %s to be fetched from outside its repository", entry.Name())
		}
		all = append(all, d)
	}
	return all, nil
}

func (j job) path(elem ...string) string { return filepath.Join(j.dir, filepath.Join(elem...)) }

// copyKey puts a repository's key under a name that needs no quoting, and that tells apt its encoding.
func (j job) copyKey(number int) (string, error) {
	r := j.Repositories[number]
	key, err := os.ReadFile(r.Key)
	if err != nil {
		return "", fmt.Errorf("read the key of %s: %w", r.URL, err)
	}
	name := j.path(fmt.Sprintf("key-%d.gpg", number))
	if strings.Contains(string(key), "-----BEGIN PGP") {
		name = j.path(fmt.Sprintf("key-%d.asc", number))
	}
	return name, os.WriteFile(name, key, 0o644)
}

// run leaves out the caller's environment, whose proxy must not get the requests for the relay.
func (j job) run(ctx context.Context, env []string, tool string, args ...string) error {
	if _, err := exec.LookPath(tool); err != nil {
		return fmt.Errorf("resolving names for %s needs %s on this machine; "+
			"run `bundle lock` where it is installed, or list the packages under files", j.OS, tool)
	}
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Dir = j.dir
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + j.dir, "LC_ALL=C"}, env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", tool, err, ui.Tail(j.relay.upstreamNames(string(out)), 15))
	}
	return nil
}
