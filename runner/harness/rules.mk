$(B)/obj/runner/harness/automake.o: runner/harness/automake.mk runner/harness/automake_test.sh
$(B)/obj/runner/harness/mpich.o: runner/harness/mpich_runtests.pl
$(B)/obj/runner/harness/python.o: $(wildcard runner/harness/*.py)
