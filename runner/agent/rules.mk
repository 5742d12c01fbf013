# The agent is built from the same single file that mpitally carries to remote hosts.
AGENT_PARTS := include/mpitally/build_origin.h runner/agent/protocol.h runner/agent/agent.h $(addprefix runner/util/remove_tree.,h c) \
	include/mpitally/record.h runner/recorder/record_file.h runner/recorder/ancestor.h \
	$(sort $(wildcard runner/agent/*.c))

$(B)/mpitally-agent.c: $(AGENT_PARTS)
	@mkdir -p $(@D)
	@{ echo '#define _GNU_SOURCE 1'; for part in $^; do echo "#line 1 \"$$part\""; \
		sed -e 's/^#pragma once//' -e 's/^#include ".*//' $$part; done; } >$@

$(B)/mpitally-agent: $(B)/mpitally-agent.c
	$(SAY) CC $@
	@$(CC) -std=gnu99 $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $< -o $@

all: $(B)/mpitally-agent
$(B)/obj/runner/hosts/transport/agent_source.o: $(B)/mpitally-agent.c $(B)/mpitally-recorder.c
