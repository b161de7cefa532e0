unit_tests += files('health_test.c', 'naming_test.c')
