package resolve

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/kubeferry/kubeferry/internal/distro"
)

// aptSettings have the job's folder, the architecture and the download folder as their operands.
const aptSettings = `Dir "%[1]s/";
Dir::State::status "%[1]s/status";
Dir::Cache::archives "%[3]s";
APT::Architecture "%[2]s";
APT::Architectures "%[2]s";
APT::Cmd::Pattern-Only "true";
APT::Install-Recommends "false";
APT::Update::Error-Mode "any";
APT::Sandbox::User "root";
Acquire::Languages "none";
Debug::NoLocking "true";
`

func (j job) withAPT(ctx context.Context) error {
	var errs []error
	for _, dir := range []string{
		"etc/apt/apt.conf.d", "etc/apt/preferences.d", "etc/apt/sources.list.d",
		"var/lib/apt/lists/partial", "var/cache/apt", downloadFolder + "/partial",
	} {
		errs = append(errs, os.MkdirAll(j.path(dir), 0o755))
	}
	sources, err := j.aptSources()
	settings := fmt.Appendf(nil, aptSettings, j.dir, distro.Deb.Architecture(j.Platform), j.path(downloadFolder))
	errs = append(errs, err,
		os.WriteFile(j.path("status"), nil, 0o644),
		os.WriteFile(j.path("apt.conf"), settings, 0o644),
		os.WriteFile(j.path("etc/apt/sources.list.d/bundle.sources"), []byte(sources), 0o644))
	if err := errors.Join(errs...); err != nil {
		return err
	}
	env := []string{"APT_CONFIG=" + j.path("apt.conf")}
	if err := j.run(ctx, env, "apt-get", "-qq", "update"); err != nil {
		return err
	}
	return j.run(ctx, env, "apt-get", append([]string{"-q", "--yes", "--download-only", "install"}, j.Names...)...)
}

func (j job) aptSources() (string, error) {
	var text strings.Builder
	for i, r := range j.Repositories {
		key, err := j.copyKey(i)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&text, "Types: deb\nURIs: %s\nSuites: %s\nComponents: %s\nSigned-By: %s\n\n",
			j.relay.local[i], strings.Join(r.Suites, " "), strings.Join(r.Components, " "), key)
	}
	return text.String(), nil
}
