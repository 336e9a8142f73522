#!/bin/sh
# Builds dist/devrunner-VERSION-OS-ARCH.tar.gz for each OS/ARCH given, and dist/SHA256SUMS. Run it through `make dist`.
set -eu

host=$(go env GOHOSTOS)
if [ $# -eq 0 ]; then
	set -- linux/amd64 linux/arm64
	[ "$host" != darwin ] || set -- "$@" darwin/arm64 darwin/amd64
fi
for platform; do
	case $host:$platform in
	*:linux/* | darwin:darwin/*) ;;
	*:darwin/*) echo "dist: $platform can be built on macOS only, since the Keychain needs cgo" >&2 && exit 1 ;;
	*) echo "dist: $platform is not linux/ARCH or darwin/ARCH" >&2 && exit 1 ;;
	esac
done

version=$(bin/devrunner --version)
version=${version##* }
# The archives of one run appear together, or not at all.
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
trap 'exit 1' HUP INT TERM
mkdir "$stage/dist"

if [ "$host" = darwin ]; then
	pack() { COPYFILE_DISABLE=1 tar --uid 0 --gid 0 --numeric-owner --no-xattrs "$@"; }
	checksum() { shasum -a 256 -- "$@"; }
else
	pack() { tar --owner 0 --group 0 --numeric-owner "$@"; }
	checksum() { sha256sum -- "$@"; }
fi

for platform; do
	os=${platform%/*} arch=${platform#*/} cgo=0
	[ "$os" != darwin ] || cgo=1
	name=devrunner-$version-$os-$arch
	mkdir -p "$stage/$name/deploy"
	GOOS=$os GOARCH=$arch CGO_ENABLED=$cgo go build -trimpath -buildvcs=false -ldflags "$LDFLAGS" \
		-o "$stage/$name/bin/" ./broker/cmd/devrunner ./frontend/cmd/devrunner-mcp
	cp -R deploy/install.sh README.md docs "$stage/$name/"
	cp deploy/*.example.json "$stage/$name/deploy/"
	chmod -R u=rwX,go=rX "$stage/$name"
	pack -czf "$stage/dist/$name.tar.gz" -C "$stage" "$name"
done

(cd "$stage/dist" && checksum devrunner-*.tar.gz >SHA256SUMS)
rm -rf dist
mv "$stage/dist" dist
ls dist/*
