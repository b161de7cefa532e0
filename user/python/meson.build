# What the launch hook gives a program.
sources += custom_target(
  'hook_files',
  input: files(
    'hook/scalene/__init__.py',
    'hook/scalene/scalene_profiler.py',
    'hook/sitecustomize.py',
    'scalene_bpf/__init__.py',
    'scalene_bpf/__main__.py',
    'scalene_bpf/_attach.py',
    'scalene_bpf/_binary.py',
    'scalene_bpf/_cells.py',
    'scalene_bpf/_control.py',
    'scalene_bpf/_functions.py',
    'scalene_bpf/_notebook.py',
  ),
  output: 'hook_files.c',
  command: [embed, '@OUTPUT@', 'hook_files', meson.current_source_dir(), '@INPUT@'],
)

python_dir = get_option('python_dir')
if get_option('wheel')
  python_dir = import('python').find_installation().get_install_dir(pure: true)
elif python_dir == ''
  # Meson's own choice is a directory that Debian's Python does not search.
  python_dir = run_command(
    find_program('/usr/bin/python3', 'python3', native: true),
    '-Ic',
    '''import site, sys
searched = [path for path in site.getsitepackages() if path.startswith(sys.argv[1])]
print(searched[0] if searched else "lib/python%d.%d/site-packages" % sys.version_info[:2])''',
    get_option('prefix') / 'lib',
    check: true,
  ).stdout().strip()
endif
install_subdir('scalene_bpf', install_dir: python_dir, exclude_directories: '__pycache__')
