# Builds mpitally into build/. The README says which goals a user needs; docs/internals/testing.md has all.
VERSION := 0.1.0
B ?= build
CFLAGS ?= -O2 -g
PYTHON ?= /usr/bin/python3
JOBS ?= $(shell nproc)
# CI and lint set this to -Werror. A newer compiler's warnings must not stop a user's build.
WERROR ?=
# A folder for conda-forge's libraries, which "make setup" fills without root.
CONDA ?=
CONDA_DIR := $(abspath $(patsubst ~/%,$(HOME)/%,$(CONDA)))
# conda's pkg-config would take PREFIX for the folder of the libraries.
PKG_CONFIG ?= env -u PREFIX \
	$(if $(CONDA),PKG_CONFIG_LIBDIR=$(CONDA_DIR)/lib/pkgconfig $(CONDA_DIR)/bin/)pkg-config

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all setup demo clean

ifneq ($(filter setup,$(MAKECMDGOALS)),)
# The other goals wait for the packages, in a second make that can ask pkg-config about them.
GOALS := $(filter-out setup,$(MAKECMDGOALS))
.PHONY: $(GOALS)
setup:
	@CONDA='$(CONDA_DIR)' configs/setup.sh $(GOALS)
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

# Each library with its least version.
NEEDED := glib-2.0>=2.56 libcurl>=7.61 libgit2>=1.1 libcjson>=1.7.13 libxml-2.0>=2.9.7 sqlite3>=3.26 \
	yaml-0.1>=0.1.7 libmicrohttpd>=0.9.59 libcrypto>=1.1.1 zlib>=1.2.11
PACKAGES := $(foreach need,$(NEEDED),$(firstword $(subst >=, ,$(need))))
WARNINGS = -Wall -Wextra $(WERROR) -Wshadow -Wformat=2 -Wno-format-nonliteral -Wstrict-prototypes \
	-Wmissing-prototypes
OUR_CFLAGS := -std=c11 -D_GNU_SOURCE -DMPITALLY_VERSION='"$(VERSION)"' -I. -Iinclude -I$(B) \
	-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_56 -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_56 \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES) 2>/dev/null))
LIBRARY_FLAGS := $(shell $(PKG_CONFIG) --libs $(PACKAGES) 2>/dev/null)
# Libraries outside the system's folders are found again when the program runs.
RUN_PATHS := $(foreach dir,$(patsubst -L%,%,$(filter -L%,$(LIBRARY_FLAGS))),-Wl,-rpath,$(dir))
LIBS := -Wl,--as-needed $(RUN_PATHS) $(LIBRARY_FLAGS) -lm -pthread
SAY = @printf '  %-5s %s\n'

SOURCES := $(filter-out runner/agent/% runner/recorder/% bot/cli/main.c,$(sort $(shell find parsers runner bot -name '*.c')))
OBJECTS := $(SOURCES:%.c=$(B)/obj/%.o)

all: $(B)/mpitally

$(B)/packages.ok:
	@$(PKG_CONFIG) --print-errors --exists '$(subst >=, >= ,$(NEEDED))' || { echo \
		'Libraries are missing or too old. "make setup" installs them; without root, add CONDA=FOLDER' \
		'to each make. See docs/admin/install.md.' >&2; exit 1; }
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
