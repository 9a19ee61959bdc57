package parts

import (
	"context"
	"time"

	"github.com/kubeferry/kubeferry/test/lab/internal/cache"
	"github.com/kubeferry/kubeferry/test/lab/internal/command"
)

// copyMirror has the suite as $0, then the architecture and the packages.
const copyMirror = `arch=$1; shift
copy() {
	mkdir -p "$(dirname "$1")"
	/usr/lib/apt/apt-helper -qq -o APT::Sandbox::User=root download-file "http://$1" "$PWD/$1"
}
for place in "debian $0" "debian $0-updates" "debian-security $0-security"; do
	folder=deb.debian.org/${place% *} suite=${place#* }
	copy "$folder/dists/$suite/InRelease"
	copy "$folder/dists/$suite/main/binary-$arch/Packages.xz"
	echo "deb [trusted=yes target=Packages] file:$PWD/$folder $suite main" >>sources.list
done
mkdir -p lists/partial
apt_get() {
	apt-get -qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=/dev/null \
		-o Dir::State::lists="$PWD/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$PWD/lists" \
		-o APT::Architecture="$arch" -o APT::Architectures="$arch" -o APT::Sandbox::User=root "$@"
}
apt_get update
apt_get install --print-uris --no-install-recommends "$@" >uris
sed "s,^'file:$PWD/\([^']*\)'.*,\1,; s,%2b,+,g; s,%7e,~,g" uris | while read -r file; do copy "$file"; done
rm -r lists uris sources.list`

// DebianMirror returns a folder with part of Debian's archive, by URL without the scheme: a suite's
// own signed indexes, and some packages with all that they depend on.
func DebianMirror(ctx context.Context, c *cache.Cache, suite, arch string, packages []string) (string, error) {
	args := append([]string{"-euc", copyMirror, suite, arch}, packages...)
	today := time.Now().Format(time.DateOnly) // An index expires in a week.
	return c.Get(ctx, "mirror-"+suite, []any{args, today}, func(dir string) error {
		cmd := command.New(ctx, "sh", args...)
		cmd.Dir = dir
		return command.Run(cmd)
	})
}
