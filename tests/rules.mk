# Tests, linters and conformance.
.PHONY: test test-programs unit-programs sanitized soak lint format conformance

SHARED ?= ../shared
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -DMPITALLY_CRASH_POINTS
PYTEST = MPITALLY_BUILD=$(abspath $(B)) MPITALLY_SHARED=$(abspath $(SHARED)) \
	tests/private-net $(PYTHON) -m pytest

# Each test_*.c below tests/unit is a program; the sources in that folder itself are linked into all of them.
UNIT_PROGRAMS := $(patsubst tests/%.c,$(B)/%,$(shell find tests/unit -name "test_*.c"))
UNIT_SUPPORT := $(patsubst %.c,$(B)/obj/%.o,$(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)))

$(B)/unit/%: $(B)/obj/tests/unit/%.o $(UNIT_SUPPORT) $(B)/libmpitally.a
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

unit-programs: $(UNIT_PROGRAMS)

sanitized:
	@$(MAKE) B=$(B)/asan CFLAGS='$(SANITIZE)' all unit-programs

test-programs: all unit-programs sanitized

test: test-programs
	@$(PYTEST) -n $$(($(JOBS) + 1)) --dist loadgroup tests/unit tests/lint tests/e2e $(TESTS)

# ThreadSanitizer cannot see GLib's locks, which tests/soak/tsan_glib.c makes up for.
TSAN_WRAPPED := g_mutex_lock g_mutex_unlock g_cond_wait_until g_once_init_leave \
	g_async_queue_push g_async_queue_try_pop g_thread_pool_new g_thread_pool_push
$(B)/tsan/glib.o: tests/soak/tsan_glib.c
	@mkdir -p $(@D) && $(CC) $(OUR_CFLAGS) -c $< -o $@

soak: test-programs $(B)/tsan/glib.o
	@$(MAKE) B=$(B)/tsan CFLAGS='-O1 -g -fsanitize=thread' $(B)/tsan/mpitally \
		LDFLAGS='$(B)/tsan/glib.o $(TSAN_WRAPPED:%=-Wl,--wrap=%)'
	@cp $(B)/mpitally-agent $(B)/tsan/
	@$(PYTEST) -n $(JOBS) --dist loadgroup tests/soak $(TESTS)

conformance: all
	@if [ -d $(SHARED) ]; then $(PYTEST) -n $(JOBS) -rP tests/conformance; \
	else echo 'conformance: skipped, because $(SHARED) is absent'; fi

FIND = $(sort $(shell find $(1) -path tests/fixtures -prune -o -name '$(2)' -print))
LINT_C := $(call FIND,parsers runner bot tests,*.c)
FORMAT_C := $(LINT_C) $(call FIND,include parsers runner bot tests,*.h) $(call FIND,configs,*.c)
TIDY_C := $(filter-out tests/e2e/% tests/support/% tests/bench/programs/%,$(LINT_C))
LINT_SH = $(shell grep -rlE '^.!/.*\b(ba)?sh$$' .ci configs tests runner bot --exclude-dir=fixtures)

$(B)/tidy/%.ok: %.c .clang-tidy $(filter %.h,$(FORMAT_C))
	@mkdir -p $(@D)
	@$(CC) $(OUR_CFLAGS) $(WARNINGS) -Werror -fsyntax-only $<
	@clang-tidy --quiet $< -- $(OUR_CFLAGS) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@mv $@.log $@

lint: WERROR := -Werror
lint: all $(TIDY_C:%.c=$(B)/tidy/%.ok)
	@$(PYTHON) tests/lint/check_layers.py $(B)/obj
	@clang-format --dry-run -Werror $(FORMAT_C)
	@shellcheck $(LINT_SH)
	@$(PYTHON) -m flake8 configs runner tests
	@echo 'lint: clean'

format:
	@clang-format -i $(FORMAT_C)
