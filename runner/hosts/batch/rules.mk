$(B)/obj/runner/hosts/batch/site_scripts.o: $(wildcard runner/hosts/batch/*.sh)
