# A Flux cluster as a host. Written from Flux's manuals; it has not been run against Flux.
# Add `address` where mpitally does not run on a login node.
hosts:
  cluster:
    kind: batch
    workdir: /p/lustre/ci            # one that the nodes share
    slots: 4
    env: {MPIEXEC: flux run}
    submit: >-
      flux batch -N2 -x -t 2h --job-name="$MPITALLY_BATCH_NAME" --output=/dev/null
      "$MPITALLY_BATCH_SCRIPT"
    query: |
      job=$(flux jobs -n -o '{state} {result}' "$MPITALLY_BATCH_ID") || exit 1
      case $job in
      NEW* | DEPEND* | PRIORITY* | SCHED*) echo pending ;;
      RUN*) echo running ;;
      *CANCELED*) echo ended cancelled ;;
      *TIMEOUT*) echo ended it reached its time limit ;;
      CLEANUP* | INACTIVE*) echo ended ;;
      *) exit 1 ;;
      esac
    cancel: flux cancel "$MPITALLY_BATCH_ID"
