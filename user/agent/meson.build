sources += files(
  'agent.c',
  'cgroup.c',
  'discovery.c',
  'health.c',
  'health_http.c',
  'health_outlets.c',
  'naming.c',
  'switch.c',
  'writer.c',
)

if not get_option('wheel')
  install_data('deploy/scalene-bpf-agent.service', install_dir: lib_dir / 'systemd/system')
endif
