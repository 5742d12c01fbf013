#!/bin/sh
# Puts the libraries into a conda environment, which needs no root.
set -eu

prefix=$1
packages='pkg-config glib libcurl libgit2 libxml2-devel libsqlite yaml libmicrohttpd openssl zlib'

fail() {
    echo "$@" >&2
    exit 1
}

install_from_conda_forge() {
    verb=create
    [ ! -d "$prefix/conda-meta" ] || verb=install
    for tool in micromamba mamba conda; do
        command -v $tool >/dev/null || continue
        echo "Installing in $prefix: $packages"
        # shellcheck disable=SC2086 # a list of words
        $tool $verb -q -y -p "$prefix" --override-channels -c conda-forge $packages
        return
    done
    fail 'CONDA needs micromamba, mamba or conda on the PATH.'
}

# Leaves usr/ in the current folder.
unpack_cjson() {
    if command -v apt-get >/dev/null; then
        apt-get -qq download libcjson1 libcjson-dev || return
        for package in *.deb; do dpkg-deb -x "$package" . || return; done
    else
        dnf -q download --arch "$(uname -m)" cjson cjson-devel || return
        for package in *.rpm; do rpm2cpio "$package" | cpio -id --quiet || return; done
    fi
}

# conda-forge has no cJSON, so that one is the distribution's own package, unpacked.
install_cjson() {
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    cd "$scratch"
    unpack_cjson || fail "Cannot get the distribution's cJSON. Install it from its source, with" \
        "cmake -DCMAKE_INSTALL_PREFIX=$prefix -DCMAKE_INSTALL_LIBDIR=lib, and run make again."
    cp -R usr/include/cjson "$prefix/include/"
    find usr -name 'libcjson.so*' -exec cp -P {} "$prefix/lib/" ';'
    {
        printf 'libdir=%s/lib\nincludedir=%s/include\n' "$prefix" "$prefix"
        find usr -name libcjson.pc -exec grep -v '^[a-z_]*=' {} +
    } >"$prefix/lib/pkgconfig/libcjson.pc"
}

for module in glib-2.0 libcurl libgit2 libxml-2.0 sqlite3 yaml-0.1 libmicrohttpd libcrypto zlib; do
    [ -e "$prefix/lib/pkgconfig/$module.pc" ] && [ -x "$prefix/bin/pkg-config" ] && continue
    install_from_conda_forge
    break
done
[ -e "$prefix/lib/pkgconfig/libcjson.pc" ] || install_cjson
