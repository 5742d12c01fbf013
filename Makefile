# Builds mpitally into build/. The README says which goals a user needs; docs/development.md has all.
VERSION := 0.1.0
B ?= build
CFLAGS ?= -O2 -g
PYTHON ?= /usr/bin/python3
JOBS ?= $(shell nproc)

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all setup demo clean

ifneq ($(filter setup,$(MAKECMDGOALS)),)
# The other goals wait for the packages, in a second make that can ask pkg-config about them.
GOALS := $(filter-out setup,$(MAKECMDGOALS))
.PHONY: $(GOALS)
setup:
	@configs/setup.sh $(GOALS)
	$(if $(GOALS),@$(MAKE) --no-print-directory $(GOALS))
$(GOALS): setup
	@:
else

ifeq ($(MAKELEVEL)$(filter -j%,$(MAKEFLAGS)),0)
MAKEFLAGS += -j$(JOBS)
else ifeq ($(filter -j% --jobserver%,$(MAKEFLAGS) $(shell echo "$$MAKEFLAGS")),)
MAKEFLAGS += -j$(JOBS)
endif
MAKEFLAGS += --no-print-directory

PACKAGES := glib-2.0 libcurl libgit2 libcjson libxml-2.0 sqlite3 yaml-0.1 libmicrohttpd libcrypto zlib
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wno-format-nonliteral -Wstrict-prototypes \
	-Wmissing-prototypes
OUR_CFLAGS := -std=c11 -D_GNU_SOURCE -DMPITALLY_VERSION='"$(VERSION)"' -I. -Iinclude -I$(B) \
	-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_56 -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_56 \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES) 2>/dev/null))
LIBS := -Wl,--as-needed $(shell pkg-config --libs $(PACKAGES) 2>/dev/null) -lm -pthread
SAY = @printf '  %-5s %s\n'

SOURCES := $(filter-out runner/agent/% runner/recorder/% bot/cli/main.c,$(sort $(shell find parsers runner bot -name '*.c')))
OBJECTS := $(SOURCES:%.c=$(B)/obj/%.o)

all: $(B)/mpitally

$(B)/packages.ok:
	@pkg-config --print-errors --exists $(PACKAGES) || \
		{ echo 'Libraries are missing: "make setup" installs them.' >&2; exit 1; }
	@mkdir -p $(@D) && touch $@

$(B)/obj/%.o: %.c | $(B)/packages.ok
	$(SAY) CC $<
	@mkdir -p $(@D)
	@$(CC) $(OUR_CFLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(B)/libmpitally.a: $(OBJECTS)
	@rm -f $@ && $(AR) rcsT $@ $^

$(B)/mpitally: $(B)/obj/bot/cli/main.o $(B)/libmpitally.a
	$(SAY) LINK $@
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

demo: all
	@$(B)/mpitally demo

clean:
	rm -rf $(B)

# Each folder with rules of its own (embedded files, the agent, tests, packaging) has a rules.mk.
include $(sort $(shell find parsers runner bot configs tests -name rules.mk))
-include $(shell find $(B)/obj -name '*.d' 2>/dev/null)
endif
