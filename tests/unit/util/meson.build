unit_tests += files(
  'cpu_budget_test.c',
  'python_syntax_test.c',
)
