project(
  'scalene-bpf',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  ['-D_GNU_SOURCE', '-Wno-unused-parameter', '-Wshadow', '-Wformat=2', '-Wno-format-nonliteral', '-Wvla'],
  language: 'c',
)
if get_option('fuzzers')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

libbpf = dependency('libbpf', version: '>=1.1')
libraries = [
  libbpf,
  dependency('libelf'),
  dependency('libdw'),
  dependency('glib-2.0', version: '>=2.68'),
  dependency('jansson', version: '>=2.13'),
  dependency('yaml-0.1'),
  dependency('zlib'),
  cc.find_library('m'),
]
if host_machine.cpu_family() == 'x86_64'
  libraries += cc.find_library('Zydis')
elif host_machine.cpu_family() != 'aarch64'
  error('scalene-bpf runs on x86-64 and arm64 only')
endif

subdir('bpf')
subdir('user')
subdir('user/cli/completions')

scalene_bpf = executable('scalene-bpf', main_source, dependencies: core, install: true)

if get_option('unit_tests')
  subdir('tests/unit')
endif
if get_option('fuzzers')
  subdir('tests/fuzz')
endif
