unit_tests += files(
  'activity_test.c',
  'history_test.c',
  'holding_test.c',
  'installed_program_test.c',
  'ledger_test.c',
  'scope_test.c',
  'source_text_test.c',
  'text_test.c',
  'thinning_test.c',
  'trend_test.c',
)
