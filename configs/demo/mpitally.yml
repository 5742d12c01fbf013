# The site of `mpitally demo`, which fills in the words between at signs.
site: demo
state_dir: state
forge: {kind: local}
hosts:
  node1:
    kind: local
    preflight: echo "InfiniBand port 1 is down"; exit 1
    sandbox: false
  node2:
    kind: local
    sandbox: @SANDBOX@
    env: {SCRATCH: @SCRATCH@}
repos:
  demo/pario:
    clone: pario
    jobs:
      pario:
        hosts: [node1, node2]
        setup: export MPICC=${MPICC:-mpicc}
        build: make -j2
        suites:
          io: {programs: "tests/*.x", ranks: [4], program_timeout: 1m}
