# The schema is kept as one file for each part of the store. A migration runs it too, for the tables
# and indexes that are missing.
$(B)/schema.sql: $(sort $(wildcard bot/store/schema/*.sql)) bot/store/rules.mk
	@mkdir -p $(@D) && sed -E 's/^CREATE (TABLE|(UNIQUE )?INDEX|TRIGGER) /&IF NOT EXISTS /' \
		$(filter %.sql,$^) >$@

$(B)/obj/bot/store/schema.o: $(B)/schema.sql $(wildcard bot/store/migrations/*.sql)
