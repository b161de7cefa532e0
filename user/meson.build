version_header = configure_file(
  output: 'version.h',
  configuration: {'SCALENE_BPF_VERSION': '"@0@"'.format(meson.project_version())},
)
headers = [include_directories('.'), bpf_headers]

embed = find_program('../scripts/embed.py')
# Each directory adds to `sources` and `libraries`.
sources = []
foreach directory : [
  'util', 'preload', 'target', 'cpython', 'profile', 'recording', 'capture', 'report',
  'gate', 'dump', 'heap', 'record', 'agent', 'cli', 'python',
]
  subdir(directory)
endforeach
main_source = files('main.c')

core = declare_dependency(
  link_with: static_library(
    'scalene-core',
    sources,
    skeleton,
    dispatch_rows,
    include_directories: headers,
    dependencies: libraries,
  ),
  include_directories: headers,
  dependencies: libraries,
)
