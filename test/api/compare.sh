#!/bin/sh
# Usage: compare.sh APIDIFF COMMIT
# Fails if pkg/ is incompatible with that commit's. `make lint` runs it.
set -eu
apidiff=$1 release=$2
cd "$(dirname "$0")/../.."
module=$(go list -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The release's API never changes, so it is kept beside the tool that wrote it.
released=$(dirname "$apidiff")/$release-$(go env GOVERSION).api
if [ ! -f "$released" ]; then
	if ! git cat-file -e "$release^{commit}"; then
		echo "commit $release is not in this clone; run \`git fetch --unshallow\`" >&2
		exit 1
	fi
	git archive -o "$work/release.tar" "$release" go.mod go.sum internal manifests pkg
	tar -C "$work" -xf "$work/release.tar"
	(cd "$work" && "$apidiff" -m -w "$released.$$" "$module/pkg")
	mv "$released.$$" "$released"
fi

if ! "$apidiff" -m -incompatible "$released" "$module/pkg" >"$work/changes" 2>"$work/log"; then
	cat "$work/log" >&2
	exit 1
fi

# apidiff takes an alias whose internal type moved for another type. api_test.go pins these instead.
aliased='Change|Finding|Phase|Preflight|Result\.Changes|Result\.Phases|Status\.Drift|Status\.Health'
if grep -Ev "^- \./pkg/node\.($aliased): changed from " "$work/changes" >&2; then
	echo "these changes break programs that use pkg/ as of commit $release" >&2
	exit 1
fi
