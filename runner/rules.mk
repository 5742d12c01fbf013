$(B)/obj/runner/probe.o: runner/probe.sh
