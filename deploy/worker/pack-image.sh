#!/bin/bash
# Packs the files and variables of one of the Dockerfile's stages, for src/worker/images/bundle.ts.
# Usage: pack-image.sh NAME
set -euo pipefail
files="/stages/$1"
packed="/images/$1"

mkdir -p "$packed"
touch "$files/.variables"
mv "$files/.variables" "$packed/variables"
tar --create --numeric-owner --directory "$files" . | gzip -1 >"$packed/layer.tar.gz"
gzip --decompress --stdout "$packed/layer.tar.gz" | sha256sum | cut -d ' ' -f 1 >"$packed/layer.sha256"
date --utc --iso-8601=seconds >"$packed/built-at"
chmod -R a+rX /images
