unit_tests += files(
  'bytecode_map_test.c',
  'line_table_test.c',
  'walker_test.c',
)
