executable(
  'unit-tests',
  files(run_command('sh', '-c', 'ls *.c', check: true).stdout().split()),
  c_args: '-DTESTS_DIRECTORY="@0@"'.format(meson.project_source_root() / 'tests'),
  dependencies: [core, dependency('criterion')],
)
