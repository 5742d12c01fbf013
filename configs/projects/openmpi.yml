# Open MPI. Its developers type bot:retest, bot:SITE:retest and bot:SITE:gnu:retest.
# The host needs the autotools, flex, Perl, Python, gcc, gfortran and clang; for the mpi4py job
# also Python's headers, setuptools 77 or later, and Cython 3.
site: lab
forge: {kind: github, token_file: token}
hosts:
  local: {kind: local, slots: 1}

x-setup: &setup |
  case ${compiler:-gnu} in
  gnu) compilers='CC=gcc CXX=g++ FC=gfortran' ;;
  clang) compilers='CC=clang CXX=clang++ --disable-mpi-fortran' ;;
  esac
  prefix=$MPITALLY_TREE/install
  export PATH=$prefix/bin:$PATH LD_LIBRARY_PATH=$prefix/lib
  export MPICC=$prefix/bin/mpicc MPIEXEC=$prefix/bin/mpiexec
  install_mpi() {
    AUTOMAKE_JOBS=$(nproc) ./autogen.pl &&
      ./configure --prefix="$prefix" --disable-sphinx $compilers "$@" &&
      make -j"$(nproc)" all && make install
  }

repos:
  open-mpi/ompi:
    # With several sites on the project, one owns labels and milestones; the others keep this.
    allow: {test: [write], manage: []}
    watch: main
    jobs:
      ompi:
        matrix: {compiler: [gnu, clang]}
        builds_mpi: true
        setup: *setup
        # make check needs the installed components.
        build: install_mpi && make -C examples hello_c ring_c connectivity_c
        build_timeout: 3h
        artifacts: [config.log]
        suites:
          check: {harness: automake, test_timeout: 10m, timeout: 1h}
          examples:
            programs: [examples/hello_c, examples/ring_c, examples/connectivity_c]
            ranks: [2]
            program_timeout: 3m
      ompi/mpi4py:
        builds_mpi: true
        setup: *setup
        sources:
          mpi4py: {clone: "https://github.com/mpi4py/mpi4py.git", ref: master}
        build: |
          install_mpi --enable-debug --disable-mpi-fortran --disable-oshmem &&
            cd "$MPITALLY_SOURCES/mpi4py" && CFLAGS=-O0 python3 setup.py build
        build_timeout: 3h
        artifacts: [config.log]
        suites:
          mpi4py:
            run: cd "$MPITALLY_SOURCES/mpi4py" && python3 test/main.py -v -x TestExcErrhandlerNull
            format: unittest
            ranks: [1, 2, 4]
            stall: 5m
