clang = find_program(get_option('bpf_compiler'), native: true)

architecture = host_machine.cpu_family()
includes = dependency('libbpf').get_variable('includedir')
bpf_flags = [
  '-g', '-O2', '-target', 'bpf', '-mcpu=v3', '-std=gnu11', '-Wall',
  '-I' + meson.project_source_root() / 'vmlinux' / architecture,
  # The BPF target has no system directories of its own, and needs <asm/types.h>.
  '-idirafter', includes / architecture + '-linux-gnu',
  '-idirafter', includes,
]
if get_option('werror')
  bpf_flags += '-Werror'
endif

dispatch_rows = custom_target(
  input: 'dispatch.table',
  output: 'dispatch_rows.h',
  command: [find_program('../scripts/generate_dispatch.py'), '@OUTPUT@', '@INPUT@'],
)
bpf_flags += '-I' + meson.current_build_dir()

bpf_objects = []
foreach name : ['stack', 'ticks', 'waits', 'tasks', 'mappings', 'sharing', 'probes']
  bpf_objects += custom_target(
    name + '.bpf.o',
    input: name + '.bpf.c',
    output: name + '.bpf.o',
    depends: dispatch_rows,
    depfile: name + '.bpf.d',
    command: [clang, bpf_flags, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  )
endforeach

linked = custom_target(
  'scalene.bpf.o',
  input: bpf_objects,
  output: 'scalene.bpf.o',
  command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'],
)
skeleton = custom_target(
  'scalene.skel.h',
  input: linked,
  output: 'scalene.skel.h',
  command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', 'scalene'],
  capture: true,
)
bpf_headers = include_directories('.')
