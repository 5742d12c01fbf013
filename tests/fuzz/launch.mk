# The seeds are the launches of the table tests, so they follow every change to the record.
FUZZ_SEEDS_launch := $(B)/seeds/launch

fuzz-run-launch: $(FUZZ_SEEDS_launch)

$(FUZZ_SEEDS_launch): $(B)/unit/parsers/test_launch
	@rm -rf $@ && mkdir -p $@ && LAUNCH_SEEDS=$@ $< >/dev/null
