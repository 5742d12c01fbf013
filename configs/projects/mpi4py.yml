# mpi4py, against both MPIs. The host needs Python's headers, setuptools 77 or later, and Cython 3.
# The setup is for Debian's names; elsewhere, load a module there.
site: lab
forge: {kind: github, token_file: token}
hosts:
  local: {kind: local, slots: 1}
repos:
  mpi4py/mpi4py:
    watch: master
    jobs:
      mpi4py:
        matrix: {mpi: [openmpi, mpich]}
        # Under Open MPI 4.1, a process from the spawn tests can keep mpiexec from ending.
        env: {CFLAGS: -O0, MPI4PY_TEST_SPAWN: "false"}
        setup: |
          export MPICC=mpicc.$mpi MPIEXEC=mpiexec.$mpi PYTHONPATH=$MPITALLY_TREE/src
        build: python3 setup.py build_src build_ext --inplace
        suites:
          # main.py sets MPI up before the tests are loaded, which harness: unittest would not.
          unit:
            run: python3 test/main.py -v
            rerun: python3 test/main.py -v "$MPITALLY_TEST"
            format: unittest
            ranks: [1, 2, 4]
            stall: 5m
            timeout: 1h
