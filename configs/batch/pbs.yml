# A PBS Professional or OpenPBS cluster as a host. Written from the manuals; it has not been run
# against PBS. Add `address` where mpitally does not run on a login node.
hosts:
  cluster:
    kind: batch
    workdir: /scratch/ci             # one that the nodes share
    slots: 4
    # -r n, because PBS would otherwise run the job again after a node's failure.
    submit: >-
      qsub -N "$MPITALLY_BATCH_NAME" -r n -S /bin/bash -j oe -o /dev/null
      -l select=2:ncpus=4:mpiprocs=4 -l walltime=2:00:00 "$MPITALLY_BATCH_SCRIPT"
    query: |
      job=$(qstat -f "$MPITALLY_BATCH_ID")
      case $? in
      0) ;;
      35 | 153) echo ended; exit ;;  # finished, or forgotten
      *) exit 1 ;;
      esac
      case $(printf '%s\n' "$job" | sed -n 's/^ *job_state = //p') in
      Q | W | T) echo pending ;;
      H) echo pending held ;;
      R | M) echo running ;;
      S | U) echo ended it was suspended ;;
      E | F) echo ended ;;
      *) exit 1 ;;
      esac
    cancel: qdel "$MPITALLY_BATCH_ID"
