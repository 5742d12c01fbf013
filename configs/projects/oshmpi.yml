# OSHMPI. Its developers type test:oshmpi/mpich/builtin and test:oshmpi/openmpi/sos.
# The host needs the autotools and both MPIs, here under Debian's names.
site: lab
forge: {kind: github, token_file: token}
hosts:
  local: {kind: local, slots: 1}

x-job: &job
  setup: |
    export MPICC=mpicc.$mpi MPIEXEC=mpiexec.$mpi
    prefix=$MPITALLY_TREE/install
    export PATH=$prefix/bin:$PATH LD_LIBRARY_PATH=$prefix/lib
    install_oshmpi() {
      ./autogen.sh && ./configure CC="$MPICC" CXX="mpicxx.$mpi" --prefix="$prefix" &&
        make -j"$(nproc)" && make install
    }
  artifacts: [config.log]

repos:
  pmodels/oshmpi:
    aliases:
      oshmpi/most: oshmpi/*/builtin
      oshmpi/all: oshmpi
    watch: main
    jobs:
      oshmpi:
        <<: *job
        matrix: {mpi: [mpich, openmpi], tests: [builtin, sos]}
        sources:
          sos: {clone: "https://github.com/openshmem-org/tests-sos.git"}
        build: |
          install_oshmpi || exit
          if [ "$tests" = sos ]; then
            cd "$MPITALLY_SOURCES/sos" && ./autogen.sh &&
              ./configure CC=oshcc CXX=oshc++ --disable-fortran && make -j"$(nproc)"
          fi
        suites:
          check:
            run: |
              if [ "$tests" = sos ]; then
                make -k -C "$MPITALLY_SOURCES/sos" check TEST_RUNNER="$MPIEXEC -n 2"
              else
                make -k -C tests check MPIEXEC="$MPIEXEC -n 2"
              fi
            format: automake
            stall: 10m
