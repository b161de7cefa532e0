unit_tests += files(
  'excerpt_test.c',
  'interval_names_test.c',
  'outbox_test.c',
  'protocols_test.c',
  'variables_test.c',
)
unit_tests += message_headers
