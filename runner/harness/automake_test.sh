#!/bin/sh
# Usage: test.sh FOLDER NAME LOG DRIVER...
# Runs one test's driver and notes what make does not say: that it runs, for how long, and its log.
MPITALLY_TEST=$1/${2#./}
export MPITALLY_TEST="${MPITALLY_TEST#./}"
log=$3
notes=${0%/*}/notes
shift 3

read -r now _ </proc/uptime
printf 'start %s %s\n' "$now" "$MPITALLY_TEST" >>"$notes"
env "$@"
status=$?
read -r now _ </proc/uptime
if [ -f "${log%.log}.trs" ]; then
    while read -r field result _; do
        case $field$result in
        :test-result:FAIL | :test-result:ERROR)
            printf 'output %s\t%s\n' "$MPITALLY_TEST" "$PWD/$log" >>"$notes"
            break
            ;;
        esac
    done <"${log%.log}.trs"
fi
printf 'end %s %s\n' "$now" "$MPITALLY_TEST" >>"$notes"
exit $status
