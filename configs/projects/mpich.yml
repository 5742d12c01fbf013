# MPICH. Its developers type test:mpich/ch4/ofi, test:mpich/ch3/most and test:mpich/custom.
# The host needs the autotools, Perl, Python, gcc, g++ and gfortran.
site: lab
forge: {kind: github, token_file: token}
hosts:
  local: {kind: local, slots: 1}

x-job: &job
  automatic: false
  builds_mpi: true
  setup: |
    for setting in ${MPITALLY_CUSTOM_ENV-}; do export "$setting"; done
    if [ -n "${MPITALLY_CUSTOM_TESTLIST-}" ]; then export TESTLIST=testlist.custom; fi
    prefix=$MPITALLY_TREE/install
    export PATH=$prefix/bin:$PATH LD_LIBRARY_PATH=$prefix/lib
    export MPICC=$prefix/bin/mpicc MPIEXEC=$prefix/bin/mpiexec
    install_mpi() {
      ./autogen.sh && ./configure --prefix="$prefix" "$@" && make -j"$(nproc)" && make install &&
        (cd test/mpi && ./configure --with-mpi="$prefix")
    }
  build: install_mpi --with-device="$device"
  build_timeout: 3h
  artifacts: [config.log, test/mpi/config.log]
  suites:
    testing: {harness: mpich, dir: test/mpi, timeout: 12h}

repos:
  pmodels/mpich:
    aliases:
      mpich/ch3/most: [mpich/ch3/tcp, mpich/ch3/sock]
      mpich/ch3/all: mpich/ch3
      mpich/ch4/most: [mpich/ch4/ofi, mpich/ch4/ucx]
      mpich/ch4/all: mpich/ch4
    # Keep a copy of test/mpi/maint/jenkins/xfail.conf beside this file, and then:
    # expected_failures: {xfail_conf: xfail.conf}
    jobs:
      mpich/ch3/tcp: {<<: *job, env: {device: "ch3:nemesis:tcp"}}
      mpich/ch3/sock: {<<: *job, env: {device: "ch3:sock"}}
      mpich/ch4/ofi: {<<: *job, env: {device: "ch4:ofi"}, automatic: true}
      mpich/ch4/ucx: {<<: *job, env: {device: "ch4:ucx"}}
      mpich/custom:
        <<: *job
        custom:
          args: '( *--(enable|disable|with|without)-[\w=,.:-]+)*'
          netmod: 'ch3:(tcp|sock)|ch4:(ofi|ucx)'
          compiler: 'gnu|gcc(-\d+)?|clang(-\d+)?'
          env: '(FI|UCX|MPIR_CVAR)_\w+=[\w.,:^-]*'
          testlist: '(\w+/)*\w+ \d+(\s+(:\s+)?(arg|env|timeLimit)=[\w=.,:-]+)*'
        build: |
          device=$(echo "${MPITALLY_CUSTOM_NETMOD:-ch4:ofi}" | sed s/ch3:tcp/ch3:nemesis:tcp/)
          cc=$(echo "${MPITALLY_CUSTOM_COMPILER:-gcc}" | sed s/gnu/gcc/)
          install_mpi --with-device="$device" CC="$cc" ${MPITALLY_CUSTOM_ARGS-} || exit
          printf '%s\n' "${MPITALLY_CUSTOM_TESTLIST-}" >test/mpi/testlist.custom
