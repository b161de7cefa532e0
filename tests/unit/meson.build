unit_tests = files('support.c')
foreach directory : ['agent', 'capture', 'cpython', 'gate', 'heap', 'preload', 'profile', 'record', 'recording', 'target', 'util']
  subdir(directory)
endforeach

executable(
  'unit-tests',
  unit_tests,
  c_args: '-DTESTS_DIRECTORY="@0@"'.format(meson.project_source_root() / 'tests'),
  dependencies: [core, dependency('criterion')],
)
