unit_tests += files(
  'blocks_test.c',
  'dominators_test.c',
  'sums_test.c',
)
