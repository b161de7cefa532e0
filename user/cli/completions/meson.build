# The completions and the man page, whose lists of options come from options.table.
foreach name, places : {
  'scalene-bpf.bash': ['scalene-bpf.bash.in', data_dir / 'bash-completion/completions'],
  '_scalene-bpf': ['_scalene-bpf.in', data_dir / 'zsh/site-functions'],
  'scalene-bpf.fish': ['scalene-bpf.fish.in', data_dir / 'fish/vendor_completions.d'],
  'scalene-bpf.1': ['../../../docs/scalene-bpf.1.in', man_dir / 'man1'],
}
  custom_target(
    input: places[0],
    output: name,
    command: [generate_options, '@OUTPUT@', '@INPUT@', meson.project_version(), options_table],
    install: true,
    install_dir: places[1],
  )
endforeach
