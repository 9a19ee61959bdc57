package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/kubeferry/kubeferry/internal/blob"
	"github.com/kubeferry/kubeferry/internal/catalog"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/archive"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node"
)

const (
	installed = config.Bin + "nodeinstall"
	// inbox is not below /tmp, which hardened hosts mount small and noexec.
	inbox = "/var/lib/kubeferry-inbox"
	// survey prints the machine's type, then the digests of the installer and the blobs that it holds.
	survey = "uname -m; sha256sum " + installed + " 2>/dev/null; ls " + config.Blobs + " 2>/dev/null; rm -rf " + inbox + " && mkdir -m 700 " + inbox
)

// send copies what the node lacks, and returns the command that uses it and clears it away.
func (r *remote) send(ctx context.Context, b *archive.Bundle, verb string) (string, error) {
	r.say("connecting")
	out, err := r.run(ctx, "echo kubeferry; "+survey, nil)
	_, out, _ = strings.Cut(out, "kubeferry\n") // Login scripts may print first.
	held := strings.Fields(out)
	if err != nil || len(held) == 0 {
		return "", errors.Join(errors.New("could not run a command as root over ssh"), err)
	}
	platform := "linux/" + strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(held[0])
	if err := b.Contents.Complete(platform, r.node.Roles...); err != nil {
		return "", err
	}
	share := b.Contents.For(platform, r.node.Roles...)
	needed := map[archive.Blob]bool{}
	for _, blob := range share.Blobs() {
		needed[blob] = !slices.Contains(held, blob.Digest.Encoded())
	}
	args := []string{installed, verb, inbox + "/bundle.tar"}
	installer := share.Files[slices.IndexFunc(share.Files, func(f archive.File) bool { return f.Name == catalog.Installer })].Entries[0]
	if !slices.Contains(held, installer.Content.Digest.Encoded()) && b.Carries(installer.Stored) {
		args[0] = inbox + "/nodeinstall"
		err = r.copy(ctx, args[0], func(w io.Writer) error { return copyEntry(ctx, w, b, installer) })
	}
	if err == nil && verb == "up" {
		var k *kit.Kit
		if k, err = kit.Load(filepath.Join(r.opts.Site, "kits", r.node.Name+".kit"), seal.Keys{Passphrase: r.opts.Passphrase}); err == nil {
			args, err = append(args, "--kit", inbox+"/node.kit"), r.copy(ctx, inbox+"/node.kit", k.Write)
		}
	}
	if err == nil {
		err = r.copy(ctx, inbox+"/bundle.tar", func(w io.Writer) error { return b.Stream(ctx, w, func(blob archive.Blob) bool { return needed[blob] }) })
	}
	if r.opts.Timeout > 0 {
		args = append(args, "--timeout", r.opts.Timeout.String())
	}
	for _, name := range r.opts.Waive {
		args = append(args, "--waive", name)
	}
	return "trap 'rm -rf " + inbox + "' EXIT; " + shellquote.Join(args...), err
}

func copyEntry(ctx context.Context, w io.Writer, b *archive.Bundle, e archive.Entry) error {
	content, err := config.OpenEntry(ctx, b, e)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = blob.Copy(ctx, w, content)
	return err
}

func (r *remote) copy(ctx context.Context, path string, fill func(io.Writer) error) error {
	r.say("sending " + filepath.Base(path))
	reader, writer := io.Pipe()
	filled := make(chan error, 1)
	go func() {
		err := fill(counter{writer, &r.sent})
		writer.CloseWithError(err)
		filled <- err
	}()
	_, err := r.run(ctx, "cat >"+path+" && chmod 700 "+path, reader)
	_ = reader.Close()
	if cause := <-filled; cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		return cause
	}
	return err
}

type counter struct {
	io.Writer
	total *int64
}

func (c counter) Write(p []byte) (int, error) {
	n, err := c.Writer.Write(p)
	*c.total += int64(n)
	return n, err
}

// summarize words a node's status, given as JSON.
func summarize(out string) string {
	var s node.Status
	if json.Unmarshal([]byte(out[max(0, strings.Index(out, "{")):]), &s) != nil {
		return ""
	}
	summary := fmt.Sprintf("%s, Kubernetes %s", s.Bundle, s.Kubernetes)
	if faults := slices.Concat(s.Drift, s.Health); len(faults) > 0 {
		first, _, _ := strings.Cut(faults[0].What, "\n")
		summary += fmt.Sprintf("; %d faults, the first: %s", len(faults), first)
	}
	return summary
}
