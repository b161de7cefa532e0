clang = find_program('clang', native: true)
bpftool = find_program('bpftool', dirs: ['/usr/sbin', '/sbin'], native: true, required: false)
# Ubuntu's bpftool is a wrapper that fails unless the running kernel's own tools are installed.
if not bpftool.found() or run_command(bpftool, 'version', check: false).returncode() != 0
  found = run_command('sh', '-c', 'ls /usr/lib/linux-tools/*/bpftool | tail -n 1', check: true)
  bpftool = find_program(found.stdout() == '' ? 'bpftool' : found.stdout().strip(), native: true)
endif

architecture = host_machine.cpu_family()
includes = libbpf.get_variable('includedir')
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

bpf_objects = []
foreach name : ['stack', 'ticks', 'waits', 'tasks', 'mappings', 'probes', 'interpreter']
  bpf_objects += custom_target(
    name + '.bpf.o',
    input: name + '.bpf.c',
    output: name + '.bpf.o',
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
