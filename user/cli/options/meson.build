sources += files(
  'agent_options.c',
  'back_end_options.c',
  'config_file.c',
  'gate_options.c',
  'general_options.c',
  'option_table.c',
  'options.c',
  'program_path.c',
  'record_options.c',
  'report_options.c',
  'scalene_options.c',
  'script.c',
  'settings.c',
)

options_table = files('options.table')
generate_options = find_program('../../../scripts/generate_options.py')
sources += custom_target(
  input: 'option_rows.h.in',
  output: 'option_rows.h',
  command: [generate_options, '@OUTPUT@', '@INPUT@', meson.project_version(), options_table],
)
