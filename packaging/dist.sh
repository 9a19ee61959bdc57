#!/bin/sh
# Fills dist/. Run it through `make dist`, which builds the installers and sets GOFLAGS and GOFIPS140.
set -eu
umask 022
: "${TARGETS:=linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64}"
export SOURCE_DATE_EPOCH="${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}" TZ=UTC
root=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
if [ "${GOFIPS140:-off}" = off ]; then
	out=dist flavour='' other=kubeferry-fips
else
	out=dist/fips flavour=-fips other=kubeferry
fi
rm -rf "$out"
share=$work/common/share
mkdir -p "$out" "$work/common/lib/kubeferry" "$share/man/man1" "$share/doc/kubeferry" \
	"$share/bash-completion/completions" "$share/zsh/site-functions" "$share/fish/vendor_completions.d"

for name in bundle nodeinstall; do
	go build -tags man -o "$work/$name" "./cmd/$name"
	"$work/$name" man "$share/man/man1"
	"$work/$name" completion bash >"$share/bash-completion/completions/$name"
	"$work/$name" completion zsh >"$share/zsh/site-functions/_$name"
	"$work/$name" completion fish >"$share/fish/vendor_completions.d/$name.fish"
done
gzip -n "$share"/man/man1/*
cp -r README.md docs examples schemas bundle.yaml images.lock "$share/doc/kubeferry"
rm "$share/doc/kubeferry/docs/docs.go"
version=$("$work/bundle" version | cut -d' ' -f2)
if [ -n "$flavour" ] && ! "$work/bundle" version | grep -q 'FIPS 140 mode'; then
	echo "GOFIPS140=$GOFIPS140 did not give a FIPS build; unset GODEBUG, and use Go's own toolchain" >&2
	exit 1
fi
# The two packages have the same files, so each conflicts with the other.
sed "s/^name: .*/name: kubeferry$flavour\nconflicts: [$other]/" packaging/nfpm.yaml >"$work/nfpm.yaml"
GOFIPS140=off GOBIN=$work go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0

# pack NAME archives the folder "package" under that name.
pack() {
	chmod -R u=rwX,go=rX "$work/package"
	find "$work/package" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
	tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --transform "s,^package,$1," -c package | gzip -n >"$out/$1.tar.gz"
}

for arch in $NODE_ARCHES; do
	cp "bin/nodeinstall-linux-$arch" "$work/common/lib/kubeferry"
	install -D "bin/nodeinstall-linux-$arch" "$work/package/nodeinstall"
	pack "nodeinstall$flavour-$version-linux-$arch"
	rm -r "$work/package"
done

for target in $TARGETS; do
	os=${target%/*} arch=${target#*/}
	cp -r "$work/common" "$work/package"
	GOOS=$os GOARCH=$arch go build -ldflags='-s -w' -o "$work/package/bin/" ./cmd/bundle
	if [ "$os" = linux ]; then
		cp "bin/nodeinstall-linux-$arch" "$work/package/bin/nodeinstall"
	fi
	pack "kubeferry$flavour-$version-$os-$arch"
	if [ "$os" = linux ]; then
		for format in deb rpm; do
			(cd "$work" && PACKAGE_ARCH=$arch PACKAGE_VERSION=$version ./nfpm package -f nfpm.yaml -p $format -t "$root/$out")
		done
	fi
	rm -r "$work/package"
done
(cd "$out" && sha256sum -- * >"$work/SHA256SUMS" && mv "$work/SHA256SUMS" .)
