# The recorder is built from the same single file that mpitally carries to other hosts. It is always
# optimised and never sanitised, since it is loaded into other people's programs.
RECORDER_PARTS := include/mpitally/record.h include/mpitally/record_functions.h \
	runner/recorder/recorder.h runner/recorder/ancestor.h $(sort $(wildcard runner/recorder/*.c))

$(B)/mpitally-recorder.c: $(RECORDER_PARTS)
	@mkdir -p $(@D)
	@{ echo '#define _GNU_SOURCE 1'; for part in $^; do echo "#line 1 \"$$part\""; \
		sed -e 's/^#pragma once//' -e 's/^#include ".*//' $$part; done; } >$@

$(B)/recorder.map: include/mpitally/record.h
	@mkdir -p $(@D)
	@sed -n 's/^#define RECORDER_VERSION_SCRIPT "\(.*\)"/\1/p' $< >$@

$(B)/obj/recorder.o: $(B)/mpitally-recorder.c
	$(SAY) CC $<
	@mkdir -p $(@D)
	@$(CC) -std=gnu99 $(WARNINGS) -O2 -fPIC -c $< -o $@

$(B)/libmpitally-recorder.so: $(B)/obj/recorder.o $(B)/recorder.map
	@$(CC) -shared -static-libgcc $< -Wl,--version-script=$(B)/recorder.map -ldl -pthread -o $@

all: $(B)/libmpitally-recorder.so
