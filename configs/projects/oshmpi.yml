# OSHMPI. Its developers type test:oshmpi/mpich/builtin and test:oshmpi/openmpi/sos.
# The host needs the autotools and both MPIs, here under Debian's names.
# OSHMPI does not build the current tests-sos, so those jobs run only when asked for. Give the
# source a ref that your OSHMPI supports.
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

x-builtin: &builtin
  <<: *job
  build: install_oshmpi && make -C tests -j"$(nproc)" check TESTS=
  suites:
    check: {harness: automake, dir: tests, ranks: [2], test_timeout: 5m}

x-sos: &sos
  <<: *job
  automatic: false
  sources:
    sos: {clone: "https://github.com/openshmem-org/tests-sos.git"}
  build: |
    install_oshmpi && cd "$MPITALLY_SOURCES/sos" && ./autogen.sh &&
      ./configure CC=oshcc CXX=oshc++ --disable-fortran && make -j"$(nproc)"
  suites:
    check: {harness: automake, dir: $MPITALLY_SOURCES/sos, ranks: [2], test_timeout: 5m}

repos:
  pmodels/oshmpi:
    aliases:
      oshmpi/most: oshmpi/*/builtin
      oshmpi/all: oshmpi
    watch: main
    jobs:
      oshmpi/mpich/builtin: {<<: *builtin, env: {mpi: mpich}}
      oshmpi/mpich/sos: {<<: *sos, env: {mpi: mpich}}
      oshmpi/openmpi/builtin: {<<: *builtin, env: {mpi: openmpi}}
      oshmpi/openmpi/sos: {<<: *sos, env: {mpi: openmpi}}
