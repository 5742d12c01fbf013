$(B)/obj/runner/collector/launcher_check.o: runner/collector/launcher_check.sh
