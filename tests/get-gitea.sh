#!/bin/sh
# Installs Gitea from conda-forge into build/gitea, where the tests look for it.
set -eu

prefix=$(cd "$(dirname "$0")/.." && pwd)/build/gitea
if command -v gitea >/dev/null || [ -x "$prefix/bin/gitea" ]; then
    exit 0
fi
if ! command -v micromamba >/dev/null; then
    echo 'The Gitea tests need gitea on PATH, or micromamba to install it with.' >&2
    exit 1
fi
micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge gitea
