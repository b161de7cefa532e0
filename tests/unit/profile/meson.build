unit_tests += files(
  'file_names_test.c',
  'json_numbers_test.c',
  'metrics_test.c',
  'profile_file_test.c',
)
