#!/bin/sh
# Installs what the given make goals need and is missing: with apt or dnf, or into the conda
# environment $CONDA. Where it cannot, it says what to install.
set -eu

build='gcc make libc6-dev pkg-config libglib2.0-dev libcurl4-openssl-dev libgit2-dev libcjson-dev
    libxml2-dev libsqlite3-dev libyaml-dev libmicrohttpd-dev libssl-dev zlib1g-dev'
demo='openmpi-bin libopenmpi-dev openssh-client bubblewrap elfutils'
python='python3-pytest python3-pytest-xdist python3-yaml git iproute2 libxml2-utils'
test="$demo $python python3-mpi4py mpich libmpich-dev cmark-gfm sqlite3 openssl procps
    libfaketime cmake dpkg-dev man-db automake meson python3-jenkins python3-junitparser
    gdb ccache sshfs gfortran g++
    task-spooler environment-modules tcsh openssh-server slurmctld slurmd slurm-client munge curl chromium chromium-driver python3-selenium"
conformance="$demo $python python3-jsonschema"
lint='clang-format clang-tidy shellcheck flake8'
fuzz='clang libclang-rt-dev'
bench="$demo $python mpich libmpich-dev perl cmake python3-junitparser openssl buildbot buildbot-worker"

rpm_build='gcc make pkgconf-pkg-config glib2-devel libcurl-devel cjson-devel libxml2-devel sqlite-devel
    libyaml-devel libmicrohttpd-devel openssl-devel zlib-devel'
rpm_demo='openmpi-devel openssh-clients bubblewrap elfutils'

here=$(dirname "$0")
goals=$*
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

has() {
    command -v "$1" >/dev/null
}

# Runs the command as root, with the missing packages as its last arguments.
install_missing() {
    [ -n "$missing" ] || return 0
    echo "Installing:$missing"
    sudo=
    [ "$(id -u)" = 0 ] || sudo=sudo
    # shellcheck disable=SC2086 # a list of words
    $sudo "$@" $missing && return
    echo "These packages could not be installed:$missing" >&2
    echo 'Without root, take the libraries from conda-forge: make setup CONDA=~/mpitally-libs' >&2
    return 1
}

with_apt() {
    for package in $wanted; do
        # Any flavour of libcurl's headers will do, and they exclude each other.
        [ "$package" = libcurl4-openssl-dev ] && has curl-config && continue
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
            missing="$missing $package"
    done
    install_missing "$here/install-packages.sh"
}

with_dnf() {
    # RHEL 8's own libgit2 is 0.26.
    packages="$rpm_build libgit2-devel"
    [ "$(rpm -E '%{?rhel}')" != 8 ] || packages="$rpm_build libgit2_1.7-devel"
    for goal in $goals; do
        case $goal in
        demo) packages="$packages $rpm_demo" ;;
        test | soak | conformance | lint | format | deb | fuzz | bench)
            echo "For \"make $goal\", also install the equivalents of Debian's:${wanted#"$build"}" >&2
            ;;
        esac
    done
    for package in $packages; do
        rpm -q --whatprovides "$package" >/dev/null || missing="$missing $package"
    done
    install_missing dnf install -y && return
    echo 'On RHEL and its relatives, enable EPEL and CRB (PowerTools on version 8) first.' >&2
    return 1
}

if [ -n "${CONDA-}" ]; then
    exec "$here/install-conda.sh" "$CONDA"
fi
missing=
if has apt-get && has dpkg-query; then
    with_apt
elif has dnf; then
    with_dnf
else
    echo "setup knows apt and dnf. Install the equivalents of Debian's: $wanted" >&2
    echo 'Or take the libraries from conda-forge: make setup CONDA=~/mpitally-libs' >&2
    exit 1
fi
