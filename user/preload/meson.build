# The library runs inside the target, so no sanitizer or choice of build type applies to it.
preload_library = shared_module(
  'scalene-bpf',
  files(
    '../cpython/layout.c',
    '../cpython/versions.c',
    'base.c',
    'channel.c',
    'frames.c',
    'home.c',
    'objects.c',
    'programs.c',
    'reports.c',
    'sampling.c',
    'start.c',
    'tracked.c',
    'wrappers/allocation.c',
    'wrappers/execution.c',
    'wrappers/mappings.c',
  ),
  dispatch_rows,
  include_directories: headers,
  c_args: ['-fno-plt', '-ftls-model=initial-exec', '-fno-sanitize=all'],
  link_args: ['-s', '-Wl,-z,now'],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: lib_dir,
  override_options: ['b_sanitize=none', 'optimization=2'],
)

sources += files('programs.c')
sources += custom_target(
  'preload_files',
  input: preload_library,
  output: 'preload_files.c',
  command: [embed, '@OUTPUT@', 'preload_files', meson.current_build_dir(), '@INPUT@'],
)
