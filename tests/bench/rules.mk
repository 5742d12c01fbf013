# `make bench` runs every bench_*.py here, one at a time; BENCH=parse picks bench_parse.py.
.PHONY: bench

BENCH ?= *

bench: all $(B)/unit/parsers/test_launch
	@status=0; for script in tests/bench/bench_$(BENCH).py; do \
		MPITALLY_BUILD=$(abspath $(B)) tests/private-net $(PYTHON) -B $$script || status=1; \
	done; exit $$status
