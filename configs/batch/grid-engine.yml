# A Grid Engine cluster as a host. Run by hand against Son of Grid Engine 8.1.9, on one node and
# without -pe. Add `address` where mpitally does not run on a submit host.
hosts:
  cluster:
    kind: batch
    workdir: /scratch/ci             # one that the nodes share
    slots: 4
    submit: >-
      qsub -terse -N "$MPITALLY_BATCH_NAME" -r n -S /bin/bash -j y -o /dev/null
      -pe mpi 8 -l h_rt=2:00:00 "$MPITALLY_BATCH_SCRIPT"
    query: |
      jobs=$(qstat) || exit 1
      case $(printf '%s\n' "$jobs" | awk -v id="$MPITALLY_BATCH_ID" '$1 == id { print $5 }') in
      '') echo ended ;;
      *E*) echo ended it is in the error state ;;
      *[sST]*) echo ended it was suspended ;;
      h*qw) echo pending held ;;
      *qw) echo pending ;;
      *) echo running ;;
      esac
    cancel: qdel "$MPITALLY_BATCH_ID"
