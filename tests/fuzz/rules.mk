# `make fuzz` builds each fuzz_NAME.c here with libFuzzer and runs it for FUZZ_SECONDS; FUZZ=NAME
# picks one. A target starts from the folders in FUZZ_SEEDS_NAME (set them in a NAME.mk here), else
# from tests/fixtures/NAME. What it finds stays in $(B)/fuzz: corpus/NAME and NAME-crash-*.
.PHONY: fuzz fuzz-all

FUZZ_SECONDS ?= 20
FUZZ_CC ?= clang
FUZZ_CFLAGS := -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all

# fuzz_parser.c is run once as it detects, and once for each format, which FUZZ_FORMAT then names.
FUZZ_FORMATS := custom $(shell sed -n 's/^ *ROW(\([a-z0-9_]*\)).*/\1/p' parsers/formats/table.c)
FUZZ_SEEDS_parser := tests/fixtures/logs
$(foreach format,$(FUZZ_FORMATS), \
	$(eval FUZZ_SEEDS_parser-$(format) := $(or $(wildcard tests/fixtures/logs/$(format)),tests/fixtures/logs)))
FUZZ ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c)) $(FUZZ_FORMATS:%=parser-%)

include $(filter-out %/rules.mk,$(wildcard tests/fuzz/*.mk))

fuzz:
	@$(MAKE) B=$(B)/fuzz CC='$(FUZZ_CC)' CFLAGS='$(FUZZ_CFLAGS)' fuzz-all

fuzz-all: $(FUZZ:%=fuzz-run-%)

$(B)/fuzz_%: $(B)/obj/tests/fuzz/fuzz_%.o $(B)/libmpitally.a
	@$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) $^ $(LIBS) -o $@

define FUZZ_RUN
@mkdir -p $(B)/corpus/$(1)
@G_SLICE=always-malloc G_DEBUG=fatal-criticals $< -max_total_time=$(FUZZ_SECONDS) -max_len=16384 \
	-timeout=25 -artifact_prefix=$(B)/$(1)- $(B)/corpus/$(1) \
	$(or $(FUZZ_SEEDS_$(1)),$(wildcard tests/fixtures/$(1))) >$(B)/$(1).log 2>&1 || \
	{ tail -n 60 $(B)/$(1).log; exit 1; }
@echo "fuzz $(1): $$(tail -n 1 $(B)/$(1).log)"
endef

fuzz-run-parser-%: export FUZZ_FORMAT = $*
fuzz-run-parser-%: $(B)/fuzz_parser
	$(call FUZZ_RUN,parser-$*)

fuzz-run-%: $(B)/fuzz_%
	$(call FUZZ_RUN,$*)
