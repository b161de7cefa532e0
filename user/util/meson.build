sources += files(
  'cpu_budget.c',
  'descriptors.c',
  'numbers.c',
  'packets.c',
  'python_syntax.c',
  'script_file.c',
  'streams.c',
  'util.c',
)
