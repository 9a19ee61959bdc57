package parts

import (
	"context"
	"os"
	"path/filepath"

	"github.com/kubeferry/kubeferry/test/lab/internal/cache"
	"github.com/kubeferry/kubeferry/test/lab/internal/command"
)

// Conformance returns a folder with upstream's e2e.test and ginkgo, and with what the tests' images hold:
// agnhost, nonewprivs, sample-apiserver, and the folder porter with agnhost's certificate.
func Conformance(ctx context.Context, c *cache.Cache, arch, version string) (string, error) {
	programs := kubernetesBuild("conformance", arch, version)
	programs.Packages = []string{
		"github.com/onsi/ginkgo/v2/ginkgo",
		"k8s.io/kubernetes/test/images/agnhost",
		"k8s.io/kubernetes/test/images/nonewprivs",
		"k8s.io/sample-apiserver",
	}
	tests := kubernetesBuild("conformance", arch, version)
	tests.Packages = []string{"k8s.io/kubernetes/test/e2e"}
	tests.Test = true

	recipe := []build{programs, tests}
	return c.Get(ctx, forArch(programs.Name, arch), recipe, func(dir string) error {
		source, err := downloadKubernetes(ctx, dir, version)
		if err != nil {
			return err
		}
		for _, b := range recipe {
			b.GoMod += source.Replacements
			if err := b.run(ctx, c, dir); err != nil {
				return err
			}
		}
		porter := os.DirFS(filepath.Join(source.Dir, "test/images/agnhost/porter"))
		return os.CopyFS(filepath.Join(dir, "porter"), porter)
	})
}

const buildBusybox = `mkdir -p work/lists/partial root/bin
cd work
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
echo "deb-src [signed-by=$keyring] http://deb.debian.org/debian trixie main" >list
options="-qq -o Dir::Etc::SourceList=$PWD/list -o Dir::Etc::SourceParts=-"
options="$options -o Dir::State::Lists=$PWD/lists -o Dir::Cache=$PWD"
apt-get $options update
apt-get $options source --tar-only busybox
tar -xf busybox_*.orig.tar.* --strip-components=1
make -s defconfig
# tc does not compile with newer kernel headers, and the faster SHA-1 only compiles for x86.
sed -i -E 's/^(CONFIG_(TC|SHA1_HWACCEL))=y/# \1 is not set/' .config
make -s -j"$(nproc)"
cd ..
cp work/busybox root/bin
for applet in $(root/bin/busybox --list); do ln -s busybox "root/bin/$applet"; done
rm -r work`

// BusyboxRoot returns a folder with busybox and its commands in bin, built from upstream's source.
// Debian's build drops variables with names such as data-1, which four conformance tests look for.
func BusyboxRoot(ctx context.Context, c *cache.Cache) (string, error) {
	dir, err := c.Get(ctx, "busybox", buildBusybox, func(dir string) error {
		if err := install(ctx, c, "bzip2", "debian-archive-keyring", "gcc", "libc6-dev", "make"); err != nil {
			return err
		}
		cmd := command.New(ctx, "sh", "-euc", buildBusybox)
		cmd.Dir = dir
		return command.Run(cmd)
	})
	return filepath.Join(dir, "root"), err
}

// ToolboxRoot returns the unpacked packages with the other commands that conformance tests run in their pods.
func ToolboxRoot(ctx context.Context, c *cache.Cache, arch string) (string, error) {
	packages := []string{"bash", "bind9-dnsutils", "curl", "iproute2", "libc-bin", "netcat-openbsd"}
	return bootstrap(ctx, c, "toolbox-root", arch, "extract", packages)
}
