# Installation, and the Debian package.
.PHONY: install uninstall deb

PREFIX ?= /usr/local
# Only bash expands the tilde in PREFIX=~/.local, and the unit needs a whole path.
WHOLE_PREFIX = $(if $(filter ~ ~/%,$(firstword $(PREFIX))),$(HOME)$(patsubst ~%,%,$(PREFIX)),$(if \
	$(filter-out /%,$(firstword $(PREFIX))),$(CURDIR)/)$(PREFIX))
TO = $(DESTDIR)$(WHOLE_PREFIX)
# systemd looks in share/ under a home folder, and in lib/ elsewhere.
UNIT_DIR = $(if $(filter /usr /usr/local,$(PREFIX)),lib,share)/systemd/user
COMPLETIONS := bash:bash-completion/completions/mpitally zsh:zsh/site-functions/_mpitally \
	fish:fish/vendor_completions.d/mpitally.fish

install: all
	@umask 022; set -e; \
	install -D $(B)/mpitally '$(TO)/bin/mpitally'; \
	install -D $(B)/mpitally-agent '$(TO)/libexec/mpitally/mpitally-agent'; \
	install -m 644 $(B)/libmpitally-recorder.so '$(TO)/libexec/mpitally/'; \
	put() { install -D -m 644 /dev/stdin '$(TO)'/"$$1"; }; \
	$(B)/mpitally manual | put share/man/man1/mpitally.1; \
	for pair in $(COMPLETIONS); do $(B)/mpitally completion $${pair%:*} | put share/$${pair#*:}; done; \
	sed 's|@BINDIR@|$(WHOLE_PREFIX)/bin|' configs/packaging/mpitally.service | put $(UNIT_DIR)/mpitally.service; \
	for file in README.md configs/packaging/apparmor-bwrap $$(find docs -type f) \
		$$(find configs -name '*.yml' ! -path '*/demo/*' -o -type f -path '*/jenkins/*'); do \
		put share/doc/mpitally/$$file <$$file; done; \
	if command -v cmark-gfm >/dev/null; then \
		{ printf '%s\n' '.TH MPITALLY.YML 5 "" "mpitally $(VERSION)"' .nh '.ad l' '.SH NAME' \
			'mpitally.yml \- the configuration of mpitally'; \
		  configs/packaging/man-page.sh docs/reference/configuration.md; } | put share/man/man5/mpitally.yml.5; \
	else echo 'Without cmark-gfm there is no mpitally.yml(5); docs/reference/configuration.md has the same text.'; fi
	@echo 'Installed $(TO)/bin/mpitally'
	@[ -n '$(DESTDIR)' ] || case ":$$PATH:" in *':$(TO)/bin:'*) ;; \
		*) echo 'It is not on your PATH yet: export PATH="$(TO)/bin:$$PATH"';; esac

uninstall:
	rm -rf $(foreach path,bin/mpitally libexec/mpitally share/doc/mpitally share/man/man1/mpitally.1 \
		share/man/man5/mpitally.yml.5 $(UNIT_DIR)/mpitally.service \
		$(foreach pair,$(COMPLETIONS),share/$(lastword $(subst :, ,$(pair)))),'$(TO)/$(path)')

STAGE = $(abspath $(B))/deb/debian/mpitally

deb: all
	@rm -rf $(B)/deb && install -d $(STAGE)/DEBIAN && touch $(B)/deb/debian/control
	@$(MAKE) install DESTDIR=$(STAGE) PREFIX=/usr >/dev/null
	@cd $(STAGE)/usr && strip bin/mpitally libexec/mpitally/* && gzip -9n share/man/man?/* && \
		mv share/zsh/site-functions share/zsh/vendor-completions
	@cd $(B)/deb && depends=$$(dpkg-shlibdeps -O $(STAGE)/usr/bin/mpitally) && \
		sed -e 's/@VERSION@/$(VERSION)/' -e "s/@ARCH@/$$(dpkg --print-architecture)/" \
		-e "s/@DEPENDS@/$${depends#*=}/" $(CURDIR)/configs/packaging/control >$(STAGE)/DEBIAN/control
	@dpkg-deb --root-owner-group --build $(STAGE) $(B)
