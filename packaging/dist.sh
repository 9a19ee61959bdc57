#!/bin/sh
# Fills dist/. Run it through `make dist`, which builds the installers and sets GOFLAGS.
set -eu
umask 022
: "${TARGETS:=linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64}"
export SOURCE_DATE_EPOCH="${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}" TZ=UTC
root=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf dist
share=$work/common/share
mkdir -p dist "$work/common/lib/kubeferry" "$share/man/man1" "$share/doc/kubeferry" \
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
version=$("$work/bundle" version | cut -d' ' -f2)
GOBIN=$work go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0

# pack NAME archives the folder "package" under that name.
pack() {
	chmod -R u=rwX,go=rX "$work/package"
	find "$work/package" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
	tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --transform "s,^package,$1," -c package | gzip -n >"dist/$1.tar.gz"
}

for arch in $NODE_ARCHES; do
	cp "bin/nodeinstall-linux-$arch" "$work/common/lib/kubeferry"
	install -D "bin/nodeinstall-linux-$arch" "$work/package/nodeinstall"
	pack "nodeinstall-$version-linux-$arch"
	rm -r "$work/package"
done

for target in $TARGETS; do
	os=${target%/*} arch=${target#*/}
	cp -r "$work/common" "$work/package"
	GOOS=$os GOARCH=$arch go build -ldflags='-s -w' -o "$work/package/bin/" ./cmd/bundle
	if [ "$os" = linux ]; then
		cp "bin/nodeinstall-linux-$arch" "$work/package/bin/nodeinstall"
	fi
	pack "kubeferry-$version-$os-$arch"
	if [ "$os" = linux ]; then
		for format in deb rpm; do
			(cd "$work" && PACKAGE_ARCH=$arch PACKAGE_VERSION=$version ./nfpm package -f "$root/packaging/nfpm.yaml" -p $format -t "$root/dist")
		done
	fi
	rm -r "$work/package"
done
(cd dist && sha256sum -- * >"$work/SHA256SUMS" && mv "$work/SHA256SUMS" .)
