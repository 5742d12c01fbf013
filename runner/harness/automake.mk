# Every make of an automake suite reads this before its Makefile. One that a test starts is left alone.
ifndef MPITALLY_TEST

mpitally_folder := $(subst $(MPITALLY_TOP),.,$(CURDIR))
include mpitally-chosen.mk

# The test's driver follows this variable.
%.log: private override TESTS_ENVIRONMENT += /bin/sh '$(MPITALLY_HARNESS)/test.sh' '$(mpitally_folder)' "$$f" '$@'

# In a folder without tests, TESTS may be a variable of the environment.
mpitally_tests = $(if $(am__cd),$(if $(filter-out environment,$(origin TESTS)),$(TESTS)))
mpitally_kind = $(if $(TEST_SUITE_LOG),parallel,serial)
mpitally_name = $(if $(TEST_SUITE_LOG),$(patsubst ./%,%,$(patsubst $(srcdir)/%,%,$1)),$1)
mpitally_programs = $(strip $(check_LTLIBRARIES) $(check_LIBRARIES) $(check_PROGRAMS))

# In the order of `make check`, to which "." is the last of SUBDIRS unless it is named.
.PHONY: mpitally-list mpitally-list-here
mpitally-list:
	@for folder in $(SUBDIRS) $(if $(filter .,$(SUBDIRS)),,.); do \
	  if [ "$$folder" = . ]; then $(MAKE) $(AM_MAKEFLAGS) mpitally-list-here; \
	  else (cd "$$folder" && $(MAKE) $(AM_MAKEFLAGS) mpitally-list); fi || exit; \
	done

# One command for each test, since all in one could pass the limit on a command's length.
define mpitally_note
@printf '%s\t%s\t%s\t%s\n' $(mpitally_kind) '$(mpitally_folder)' '$(call mpitally_name,$1)' '$1' >>"$$MPITALLY_HARNESS/notes"

endef

mpitally-list-here:
	$(if $(and $(mpitally_tests),$(filter-out 0,$(MPITALLY_RANKS)),$(filter serial,$(mpitally_kind))),\
	  $(error ranks needs automake's parallel harness, and $(mpitally_folder) has serial-tests))
	@$(if $(and $(mpitally_tests),$(mpitally_programs)),$(MAKE) $(AM_MAKEFLAGS) -k $(mpitally_programs) || :)
	$(foreach test,$(mpitally_tests),$(call mpitally_note,$(test)))

.DEFAULT_GOAL :=
endif
