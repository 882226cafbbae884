#!/usr/bin/env bash
# Installs the last commit outside the checkout, with cargo and from a release archive, and runs each one's demo.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
# The two builds share their dependencies.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$work/target}

cargo install --locked --git "file://$repository" --root by-cargo proofyard

git clone --quiet "$repository" clone
archive=$(clone/scripts/release.sh)
(cd "$(dirname "$archive")" && sha256sum --check "$archive.sha256")
mkdir by-archive
tar --extract --file "$archive" --directory by-archive --strip-components 1
rm -rf clone

for program in by-cargo/bin/proofyard by-archive/proofyard; do
    env --ignore-environment HOME="$work" "$program" demo | grep 'the stock Filecoin verifier accepts'
done
echo "Both installations pass"
