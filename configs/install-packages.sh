#!/bin/sh
# Installs Debian packages, as root, without letting them start or enable a service: the tests run
# private copies of sshd, munge and Slurm.
set -eu

policy=/usr/sbin/policy-rc.d
aside=$policy.before-mpitally

enabled_services() {
    find /etc/systemd/system /etc/rc[2-5].d -type l 2>/dev/null | sort
}

restore() {
    rm -f "$policy"
    if [ -e "$aside" ] || [ -L "$aside" ]; then mv "$aside" "$policy"; fi
    enabled_services | comm -13 "$before" - | while read -r link; do
        case $link in
        /etc/rc?.d/S*) update-rc.d "${link##*/S??}" disable ;;
        /etc/systemd/*) rm -f "$link" ;;
        esac
    done
    rm -f "$before"
}

before=$(mktemp)
enabled_services >"$before"
if [ -e "$policy" ] || [ -L "$policy" ]; then mv "$policy" "$aside"; fi
trap restore EXIT
trap 'exit 1' HUP INT TERM
printf '#!/bin/sh\nexit 101\n' >"$policy"
chmod 755 "$policy"

export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "$@" >/dev/null
