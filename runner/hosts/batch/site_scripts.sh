#!/bin/sh
# Calls the site's scripts, on the machine that has the batch system's commands.
# Arguments: submit, query or cancel; the job's name; its ctl folder; the folder in which the site's
# scripts start; and the three scripts.
action=$1 ctl=$3 site_dir=$4 submit=$5 query=$6 cancel=$7
export MPITALLY_BATCH_NAME="$2"
set --

# shellcheck disable=SC2016 # sed's last line
last_line() {
    sed -n -e 's/^[[:space:]]*//' -e 's/[[:space:]]*$//' -e '/./h' -e '${x;p;}'
}

# The reply is kept here, where it outlives a connection.
read_id() {
    MPITALLY_BATCH_ID=$(last_line <"$ctl/batch.out")
    export MPITALLY_BATCH_ID
    [ -n "$MPITALLY_BATCH_ID" ]
} 2>/dev/null

run_site_script() {
    (cd "${site_dir:-.}" && eval "set --; $1") </dev/null 9>&-
}

# Each submission has a number, and its job waits until that is accepted: see batch_job.sh, which is
# on standard input. So a job whose id was lost does nothing. The name keeps it from mistaking a
# later job in the same folder for its own.
submit_anew() {
    turn=$((${turn:-0} + 1))
    export MPITALLY_BATCH_SCRIPT="$ctl/batch-$turn.sh"
    # dash would drop the function `module` from the job's environment.
    { printf '#!%s\nturn=%s\n' "${BASH:-/bin/sh}" "$turn" && cat; } >"$MPITALLY_BATCH_SCRIPT" &&
        chmod 700 "$MPITALLY_BATCH_SCRIPT" && : >>"$ctl/batch.log" &&
        echo "$turn $MPITALLY_BATCH_NAME asked" >"$ctl/batch.turn" || exit 1
    if ! run_site_script "$submit" >"$ctl/batch.out" 2>"$ctl/batch.err"; then
        cat "$ctl/batch.out" "$ctl/batch.err" >&2
    elif ! read_id; then
        echo 'it printed no id' >&2
    else
        return 0
    fi
    : >"$ctl/batch.out"
    echo "$turn $MPITALLY_BATCH_NAME failed" >"$ctl/batch.turn"
    echo "mpitally-failures $turn"
    exit 1
}

submit_once() {
    # The lock waits for a submission whose connection was cut. Not every file system has locks.
    exec 9>>"$ctl/batch.lock"
    flock -w 120 9 2>/dev/null
    read -r turn _ 2>/dev/null <"$ctl/batch.turn"
    read_id || submit_anew
    # Appended, because a job that reads the file while it is rewritten gets a mixture.
    echo accepted >>"$ctl/batch.turn"
}

report_state() {
    if read_id; then
        printf 'mpitally-id %s\n' "$MPITALLY_BATCH_ID"
        # Cancelling a job that has ended fails on many systems, so only the query counts.
        [ "$action" = query ] || run_site_script "$cancel" >/dev/null 2>&1
        state=$(run_site_script "$query") &&
            printf 'mpitally-state %s\n' "$(printf '%s\n' "$state" | last_line)"
    else
        echo 'mpitally-state ended'
    fi
    # A pattern lists the folder. Over NFS, a name that was looked up too early stays hidden.
    for file in "$ctl"/starte[d]; do
        [ "$file" != "$ctl/started" ] || echo 'mpitally-started '
    done
    tail -n 8 "$ctl/batch.log" 2>/dev/null | sed 's/^/mpitally-log /'
}

if [ "$action" = submit ]; then submit_once; else report_state; fi
