# Parallel HDF5. The host needs CMake 3.26 or later, and both MPIs, here under Debian's names.
# The zlib filter is off unless you add -DHDF5_ENABLE_ZLIB_SUPPORT=ON. t_cache needs 3 ranks.
site: lab
forge: {kind: github, token_file: token}
hosts:
  local: {kind: local, slots: 1}
repos:
  HDFGroup/hdf5:
    watch: develop
    jobs:
      hdf5:
        matrix: {mpi: [openmpi, mpich], mode: [Release, Debug]}
        exclude: {mpi: mpich, mode: Debug}
        setup: export MPICC=mpicc.$mpi MPIEXEC=mpiexec.$mpi
        build: |
          CC=$MPICC CFLAGS=-g cmake -S . -B build -DCMAKE_BUILD_TYPE="$mode" \
            -DHDF5_ENABLE_PARALLEL=ON -DHDF5_BUILD_CPP_LIB=OFF -DHDF5_BUILD_JAVA=OFF \
            -DMPI_C_COMPILER="$(command -v "$MPICC")" \
            -DMPIEXEC_EXECUTABLE="$(command -v "$MPIEXEC")" -DMPIEXEC_MAX_NUMPROCS=3 &&
            cmake --build build --parallel "$(nproc)"
        suites:
          serial:
            harness: ctest
            dir: build
            args: [-E, MPI_TEST]
            parallel: true
            timeout: 2h
          parallel:
            harness: ctest
            dir: build
            args: [-R, MPI_TEST, -E, testphdf5]
            test_timeout: 15m
            timeout: 3h
          # Run directly, each of its cases is a test with each rank's own output.
          testphdf5:
            run: cd build/testpar && ../bin/testphdf5
            format: hdf5
            ranks: [2, 4]
            stall: 10m
