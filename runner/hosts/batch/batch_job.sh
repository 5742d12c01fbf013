#!/bin/sh
# The job that a site's submit script submits. Before it are set: turn, the number of this
# submission; the job's name; the agent and its folder; and sandbox, which is empty without one.
: "${turn:?}" "${name:?}" "${agent:?}" "${folder:?}"
cd "$folder/ctl" || exit 1

waits=0
while :; do
    said=$(cat batch.turn) || exit 0
    case $said in
    "$turn $name asked"*accepted) break ;;
    "$turn $name asked"* | '') [ $((waits += 1)) -lt 3000 ] || exit 0 ;;
    *) exit 0 ;;
    esac
    sleep 0.2
done
exec >>batch.log 2>&1

# The agent takes stacks and cleans up on each node, where the system has a command for that.
on_each_node=
if [ -n "${FLUX_URI-}" ]; then
    nodes=$(flux getattr size) on_each_node='flux exec -r all'
elif [ -n "${PBS_NODEFILE-}" ]; then
    nodes=$(sort -u "$PBS_NODEFILE" | grep -c .) on_each_node='pbsdsh --'
elif [ -n "${LSB_MCPU_HOSTS-}" ]; then
    nodes=$(($(echo "$LSB_MCPU_HOSTS" | wc -w) / 2))
else
    nodes=${SLURM_JOB_NUM_NODES:-${NHOSTS:-1}}
fi
export MPITALLY_NODES="${nodes:-1}" MPITALLY_ON_EACH_NODE="$on_each_node"

# All ranks would run on the first node, and pass for a test of several.
if [ -n "${sandbox-}" ] && [ "$MPITALLY_NODES" != 1 ]; then
    echo "a job over several nodes cannot be sandboxed: set \`sandbox: false\`"
    exit 1
fi
exec "$agent" work "$folder"
