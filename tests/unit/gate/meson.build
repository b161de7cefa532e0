unit_tests += files(
  'policy_test.c',
  'statistics_test.c',
  'verdict_test.c',
)
