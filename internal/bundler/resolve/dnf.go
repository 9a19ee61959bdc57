package resolve

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/kubeferry/kubeferry/internal/distro"
)

const dnfSettings = `[main]
reposdir=/dev/null
install_weak_deps=0
skip_if_unavailable=0
retries=1
optional_metadata_types=filelists
`

// dnfRepository takes modular packages as plain ones, since no module is enabled in an empty root.
const dnfRepository = `[repository-%d]
name=%s
baseurl=%[2]s
repo_gpgcheck=1
gpgkey=file://%s
module_hotfixes=1
`

func (j job) withDNF(ctx context.Context) error {
	settings := dnfSettings
	for i := range j.Repositories {
		key, err := j.copyKey(i)
		if err != nil {
			return err
		}
		settings += fmt.Sprintf(dnfRepository, i+1, j.relay.local[i], key)
	}
	if err := os.WriteFile(j.path("dnf.conf"), []byte(settings), 0o644); err != nil {
		return err
	}
	_, version, _ := strings.Cut(j.OS, "-")
	args := []string{
		"--assumeyes", "--config=" + j.path("dnf.conf"), "--installroot=" + j.path("root"),
		"--disableplugin=*", "--enableplugin=download", // Others bring this machine's own repositories.
		"--setopt=cachedir=" + j.path("cache"), "--releasever=" + version,
		"--forcearch=" + distro.RPM.Architecture(j.Platform),
		"download", "--resolve", "--alldeps", "--destdir=" + j.path(downloadFolder),
		"--arch=" + distro.RPM.Architecture(j.Platform), "--arch=noarch",
	}
	return j.run(ctx, nil, "dnf", append(args, j.Names...)...)
}
