project(
  'scalene-bpf',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

if host_machine.system() != 'linux' or host_machine.cpu_family() not in ['x86_64', 'aarch64']
  error('scalene-bpf runs on Linux, on x86-64 and arm64 only')
endif

# Nothing is required as it is looked up, so that one error can name all that is missing.
missing = []
has_compiler = add_languages('c', native: false, required: false)
if not has_compiler
  missing += 'a C compiler'
endif
foreach program : [get_option('bpf_compiler'), 'protoc-c']
  if not find_program(program, native: true, required: false).found()
    missing += program
  endif
endforeach

bpftool = find_program('bpftool', dirs: ['/usr/sbin', '/sbin'], native: true, required: false)
# Ubuntu's bpftool is a wrapper that fails unless the running kernel's own tools are installed.
if not bpftool.found() or run_command(bpftool, 'version', check: false).returncode() != 0
  found = run_command('sh', '-c', 'ls /usr/lib/linux-tools/*/bpftool | tail -n 1', check: true)
  if found.stdout() == ''
    missing += 'bpftool'
  else
    bpftool = find_program(found.stdout().strip(), native: true)
  endif
endif

libraries = []
foreach name, version : {
  'libbpf': ['>=1.1'],
  'libelf': [],
  'libdw': [],
  'glib-2.0': ['>=2.68'],
  'jansson': ['>=2.13'],
  'yaml-0.1': [],
  'zlib': [],
  'libcurl': ['>=7.74'],
  'libprotobuf-c': [],
}
  libraries += dependency(name, version: version, method: 'pkg-config', required: false)
  if not libraries[-1].found()
    missing += ' '.join([name] + version)
  endif
endforeach
foreach name : ['iberty'] + (host_machine.cpu_family() == 'x86_64' ? ['Zydis'] : [])
  if has_compiler
    libraries += meson.get_compiler('c').find_library(name, required: false)
  endif
  if not has_compiler or not libraries[-1].found()
    missing += 'lib' + name
  endif
endforeach

if missing.length() > 0
  error(run_command('scripts/explain-missing', missing, check: true).stdout())
endif

cc = meson.get_compiler('c')
libraries += cc.find_library('m')
add_project_arguments(
  ['-D_GNU_SOURCE', '-Wno-unused-parameter', '-Wshadow', '-Wformat=2', '-Wno-format-nonliteral', '-Wvla'],
  language: 'c',
)
if get_option('fuzzers')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

# In a wheel, the data directory is the prefix.
if get_option('wheel')
  lib_dir = get_option('datadir') / 'lib'
  data_dir = get_option('datadir') / 'share'
  man_dir = data_dir / 'man'
else
  lib_dir = 'lib'
  data_dir = get_option('datadir')
  man_dir = get_option('mandir')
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
