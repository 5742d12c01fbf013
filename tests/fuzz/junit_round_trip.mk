FUZZ_SEEDS_junit_round_trip := tests/fixtures/logs/junit
