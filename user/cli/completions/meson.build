# The completions and the man page, whose lists of options come from the option tables.
fill_lists = find_program('../../../scripts/package_option_lists.py')
option_sources = files(
  '../gate_options.c',
  '../help.c',
  '../option_table.c',
  '../option_table.h',
  '../record_options.c',
  '../report_options.c',
  '../scalene_options.c',
)
data = get_option('datadir')
foreach name, places : {
  'scalene-bpf.bash': ['scalene-bpf.bash.in', data / 'bash-completion/completions'],
  '_scalene-bpf': ['_scalene-bpf.in', data / 'zsh/site-functions'],
  'scalene-bpf.fish': ['scalene-bpf.fish.in', data / 'fish/vendor_completions.d'],
  'scalene-bpf.1': ['../../../docs/scalene-bpf.1.in', get_option('mandir') / 'man1'],
}
  custom_target(
    input: places[0],
    output: name,
    command: [fill_lists, '@OUTPUT@', '@INPUT@', meson.project_version(), option_sources],
    install: true,
    install_dir: places[1],
  )
endforeach
