FUZZ_SEEDS_text := tests/fixtures/logs/ctest
