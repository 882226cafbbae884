#!/usr/bin/env bash
# Builds a release archive and its checksum in dist/, and prints the archive's path.
#
#   scripts/release.sh [--cuda]
#
# The binary needs a glibc at least as new as this host's. With --cuda it needs NVIDIA's driver too, even to start.
set -euo pipefail
cd "$(dirname "$0")/.."

case ${1:-} in
    "") variant=cpu features=() ;;
    --cuda) variant=cuda features=(--features cuda) ;;
    *) echo "usage: scripts/release.sh [--cuda]" >&2 && exit 2 ;;
esac

cargo build --release --locked "${features[@]}"
version=$(cargo pkgid | sed 's/.*[@#]//')
name=proofyard-$version-$(uname -m)-linux-$variant
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

install -D "${CARGO_TARGET_DIR:-target}/release/proofyard" "$work/$name/proofyard"
cp -R --parents README.md LICENSE* docs coordinator/proto deploy/{monitoring,proofyard@.service,redis.conf} "$work/$name"
mkdir -p dist
tar --create --gzip --file "dist/$name.tar.gz" --directory "$work" --sort name --owner 0 --group 0 "$name"
(cd dist && sha256sum "$name.tar.gz" >"$name.tar.gz.sha256")
echo "$PWD/dist/$name.tar.gz"
