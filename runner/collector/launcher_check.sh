#!/bin/sh
# Makes $mpitally_probe/world, a script that fails unless its world has as many ranks as its
# argument says, and prints facts that probe.c reads. It runs after the job's setup.
set -eu
dir=${mpitally_probe:?}
mkdir -p "$dir"
launcher=${MPIEXEC:-mpiexec}
compiler=${MPICC:-mpicc}

note_if_own() {
    case $(command -v "$1" || echo "$1") in
    "${MPITALLY_TREE%/work}"/* | [!/]*/*) echo "mpitally: built by this job: $1" ;;
    esac
}

describe_launcher() {
    if [ "${1##*/}" = srun ]; then
        echo Slurm
    elif [ "${1##*/}" = flux ]; then
        echo Flux
    elif command -v "$1" | grep -q /pals/; then
        echo Cray PALS
    else
        "$1" --version 2>&1 </dev/null | sed -n -e 's/.*(Open *\(RTE\|MPI\)) */Open MPI /p' \
            -e 's/^HYDRA.*/MPICH/p' -e 's/^Intel(R) MPI.*/Intel MPI/p' | head -n 1 || :
    fi
}

# The variables hold a path, which may have spaces, or else a command and its flags, with quotes.
first_word() {
    case $1 in
    \'*) rest=${1#?}; word=${rest%%\'*} ;;
    \"*) rest=${1#?}; word=${rest%%\"*} ;;
    *) if [ -f "$1" ]; then word=$1; else rest=${1#"${1%%[! ]*}"}; word=${rest%% *}; fi ;;
    esac
    printf '%s\n' "$word"
}

set -- "$(first_word "$launcher")"
note_if_own "$1"
note_if_own "$(first_word "$compiler")"
if ! command -v "$1" >/dev/null; then
    echo "mpitally: launcher: $launcher"
    echo "error: $1 was not found"
    exit 1
fi
kind=$(describe_launcher "$1")
echo "mpitally: launcher: $launcher${kind:+ ($kind)}"
case " $launcher" in
*--mpi*) ;;
*[\ /]srun | *[\ /]srun\ *) [ -n "${SLURM_MPI_TYPE-}" ] || echo "mpitally: PMI kinds to try: pmi2 pmix" ;;
esac

cat >"$dir/world.c" <<'END'
#include <stdio.h>
#include <stdlib.h>
#ifdef PROBE_SHMEM
#include <shmem.h>
#else
#include <mpi.h>
#endif

int main(int argc, char **argv)
{
    int size = 0, wanted = atoi(argv[argc - 1]);

#ifdef PROBE_SHMEM
    shmem_init();
    size = shmem_n_pes();
    shmem_finalize();
#else
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Finalize();
#endif
    if (size != wanted)
        printf("error: this rank is in a world of %d\n", size);
    return size != wanted;
}
END
cat >"$dir/world.py" <<'END'
import sys
from mpi4py import MPI
if MPI.COMM_WORLD.size != int(sys.argv[1]):
    sys.exit("error: this rank is in a world of %d" % MPI.COMM_WORLD.size)
END

compiles() {
    if [ -f "$compiler" ]; then
        "$compiler" "$@" "$dir/world.c" -o "$dir/world.x"
    else
        # xargs takes the quotes off, and expands nothing.
        # shellcheck disable=SC2016
        printf '%s\n' "$compiler $*" | xargs sh -c '"$@" "$0.c" -o "$0.x"' "$dir/world"
    fi >>"$dir/compiler.log" 2>&1
}

: >"$dir/compiler.log"
if compiles || compiles -DPROBE_SHMEM; then
    # shellcheck disable=SC2016
    echo 'exec "$0.x" "$1"' >"$dir/world"
    echo "mpitally: probe: a program built with $compiler"
    exit
fi
echo "mpitally: $compiler cannot build the launcher's probe: $(head -n 1 "$dir/compiler.log")"
if "${PYTHON:-python3}" -c 'import mpi4py' 2>/dev/null; then
    # shellcheck disable=SC2016
    echo 'exec "${PYTHON:-python3}" "$0.py" "$1"' >"$dir/world"
    echo "mpitally: probe: a program that uses mpi4py"
else
    echo : >"$dir/world"
    echo "mpitally: probe: a plain program, which cannot tell the size of its world"
    echo "mpitally: without \$MPICC or mpi4py, it is not known whether the ranks form one world"
fi
