#!/bin/sh
# Installs the Debian packages that the given make goals need and that are missing.
set -eu

build='gcc make libc6-dev pkg-config libglib2.0-dev libcurl4-openssl-dev libgit2-dev libcjson-dev
    libxml2-dev libsqlite3-dev libyaml-dev libmicrohttpd-dev libssl-dev zlib1g-dev'
demo='openmpi-bin libopenmpi-dev openssh-client bubblewrap elfutils'
python='python3-pytest python3-pytest-xdist python3-yaml git iproute2 libxml2-utils'
test="$demo $python python3-mpi4py mpich libmpich-dev cmark-gfm sqlite3 openssl procps
    libfaketime cmake dpkg-dev man-db automake meson python3-jenkins python3-junitparser
    gdb ccache sshfs
    tcsh openssh-server slurmctld slurmd slurm-client munge curl chromium chromium-driver python3-selenium"
conformance="$demo $python python3-jsonschema"
lint='clang-format clang-tidy shellcheck flake8'
fuzz='clang libclang-rt-14-dev'
bench="$demo $python mpich libmpich-dev perl cmake python3-junitparser openssl buildbot buildbot-worker"

wanted=$build
for goal in "$@"; do
    case $goal in
    demo) wanted="$wanted $demo" ;;
    test | soak) wanted="$wanted $test" ;;
    conformance) wanted="$wanted $conformance" ;;
    lint | format) wanted="$wanted $lint" ;;
    install) wanted="$wanted cmark-gfm" ;;
    deb) wanted="$wanted cmark-gfm dpkg-dev" ;;
    fuzz) wanted="$wanted $fuzz" ;;
    bench) wanted="$wanted $bench" ;;
    esac
done

if ! command -v dpkg-query >/dev/null; then
    echo "setup knows Debian's packages only. Install the equivalents of: $wanted" >&2
    exit 1
fi

missing=
for package in $wanted; do
    # Any flavour of libcurl's headers will do, and they exclude each other.
    [ "$package" = libcurl4-openssl-dev ] && command -v curl-config >/dev/null && continue
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing:$missing"
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
# shellcheck disable=SC2086 # a list of words
$sudo "$(dirname "$0")/install-packages.sh" $missing
