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
