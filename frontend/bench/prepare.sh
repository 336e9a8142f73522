#!/bin/sh
# Makes PARENT/NAME, unless it is there:
#   prepare.sh PARENT peers|small|medium|large
#   prepare.sh PARENT copy FOLDER
# It is built under another name and then renamed, so an interrupted run leaves nothing half-made.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
target=$1/$2
draft=$target.draft-$$
linux=${LINUX_SOURCE:-/usr/src/linux-source-6.1.tar.xz}

if [ "$2" = peers ]; then
	diff -r -x node_modules "$here/peers" "$target" >/dev/null 2>&1 && exit
elif [ -d "$target" ]; then
	exit
fi
echo "Preparing $target" >&2
trap 'rm -rf "$draft"' EXIT
trap 'exit 1' INT TERM
mkdir -p "$draft"
cd "$draft"

copy_go() {
	cp -RL "$(go env GOROOT)/$1/." .
	chmod -R u+w .
}

commit_all() {
	export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
	git='git -c user.name=Bench -c user.email=bench@example.com -c gc.auto=0 -c core.bigFileThreshold=1 -c core.compression=1'
	$git init --quiet --initial-branch=main
	# With the threshold at one byte, the files go straight into one pack, as after a clone.
	$git add --all
	$git commit --quiet --message Import
	for step in $(seq 30); do
		echo "Step $step" >>HISTORY.bench
		git add --force HISTORY.bench
		$git commit --quiet --message "Step $step"
	done
}

case $2 in
peers)
	cp "$here"/peers/* .
	npm install --ignore-scripts --no-package-lock --no-audit --no-fund >&2
	;;
small)
	copy_go src/os
	commit_all
	;;
medium)
	copy_go src
	commit_all
	;;
large)
	if [ ! -f "$linux" ]; then
		echo "The large tree needs $linux: install Debian's linux-source-6.1, or name a Linux tarball in LINUX_SOURCE." >&2
		exit 1
	fi
	tar -xf "$linux" --strip-components=1
	# Debian adds a rule that ignores everything.
	grep -v -x -e '/\*' -e '!/debian/' .gitignore >.gitignore.new
	mv .gitignore.new .gitignore
	commit_all
	;;
copy)
	tar -C "$3" --exclude=./.git -cf - . | tar -xf -
	commit_all
	;;
*)
	echo "Unknown tree: $2. Use small, medium, large or a folder's path with a slash in it." >&2
	exit 1
	;;
esac
cd ..
rm -rf "$target"
mv "$draft" "$target"
