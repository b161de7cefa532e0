version_header = configure_file(
  output: 'version.h',
  configuration: {'SCALENE_BPF_VERSION': '"@0@"'.format(meson.project_version())},
)
headers = [include_directories('.'), bpf_headers]

sources = files(run_command('sh', '-c', 'ls */*.c', check: true).stdout().split())
embed = find_program('../scripts/embed.py')
subdir('gate')
subdir('python')
subdir('report')
subdir('target')
main_source = files('main.c')

core = declare_dependency(
  link_with: static_library(
    'scalene-core',
    sources,
    skeleton,
    include_directories: headers,
    dependencies: libraries,
  ),
  include_directories: headers,
  dependencies: libraries,
)
