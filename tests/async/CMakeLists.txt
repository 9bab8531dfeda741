sluice_add_test_program(async async)
