unit_tests += files(
  'python_syntax_test.c',
)
