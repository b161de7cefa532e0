executable(
  'unit-tests',
  files(
    'governor_test.c',
    'holding_test.c',
    'ledger_test.c',
    'line_table_test.c',
    'machine_code_test.c',
    'profile_file_test.c',
    'scope_test.c',
    'support.c',
    'text_test.c',
    'trend_test.c',
    'walker_test.c',
  ),
  c_args: '-DTESTS_DIRECTORY="@0@"'.format(meson.project_source_root() / 'tests'),
  dependencies: [core, dependency('criterion')],
)
