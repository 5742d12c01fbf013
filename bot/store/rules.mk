# The schema is kept as one file for each part of the store.
$(B)/schema.sql: $(sort $(wildcard bot/store/schema/*.sql))
	@mkdir -p $(@D) && cat $^ >$@

$(B)/obj/bot/store/schema.o: $(B)/schema.sql
