PREFIX ?= ~/.local

# PREFIX travels in the environment, so that no character in it means anything to the shell.
install uninstall: export DEVRUNNER_PREFIX = $(value PREFIX)
IS_DRY_RUN = $(filter-out 0,$(DRY_RUN))
INSTALLER = sh deploy/install.sh --prefix "$$DEVRUNNER_PREFIX" $(if $(IS_DRY_RUN),--dry-run)

.PHONY: install uninstall dist

install: $(if $(IS_DRY_RUN),,build)
	@$(INSTALLER) --from bin

uninstall:
	@$(INSTALLER) --uninstall

# PLATFORMS overrides the list of OS/ARCH pairs.
dist: build
	@LDFLAGS='$(LDFLAGS)' sh deploy/dist.sh $(PLATFORMS)
