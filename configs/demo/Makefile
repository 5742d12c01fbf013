all: $(patsubst %.c,%.x,$(wildcard tests/*.c))

%.x: %.c pario.c pario.h
	$(MPICC) -g -o $@ $< pario.c
