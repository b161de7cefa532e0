sources += custom_target(
  input: files('page/diff.css', 'page/diff.js'),
  output: 'diff_page_files.c',
  command: [embed, '@OUTPUT@', 'diff_page_files', meson.current_source_dir(), '@INPUT@'],
)
