# Parallel HDF5. The host needs CMake, zlib and both MPIs, here under Debian's names.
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
          CC=$MPICC cmake -S . -B build -DCMAKE_BUILD_TYPE="$mode" \
            -DHDF5_ENABLE_PARALLEL=ON -DHDF5_BUILD_CPP_LIB=OFF -DHDF5_BUILD_JAVA=OFF \
            -DMPI_C_COMPILER="$(command -v "$MPICC")" \
            -DMPIEXEC_EXECUTABLE="$(command -v "$MPIEXEC")" -DMPIEXEC_MAX_NUMPROCS=2 &&
            cmake --build build --parallel "$(nproc)"
        suites:
          serial:
            run: cd build && ctest -E MPI_TEST --output-on-failure --parallel "$(nproc)"
            format: ctest
            timeout: 2h
          parallel:
            run: cd build && ctest -R MPI_TEST -E testphdf5 --output-on-failure
            format: ctest
            stall: 25m
            timeout: 3h
          # Run directly, each of its cases is a test with each rank's own output.
          testphdf5:
            run: cd build/testpar && ../bin/testphdf5
            format: hdf5
            ranks: [2, 4]
            stall: 10m
