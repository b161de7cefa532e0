# The scripts of a page are joined in this order.
sources += custom_target(
  input: files(
    'page/shared/base.css',
    'page/shared/flame_graph.css',
    'page/shared/dom.js',
    'page/shared/format.js',
    'page/shared/flame_layout.js',
    'page/shared/flame_graph.js',
  ),
  output: 'shared_page_files.c',
  command: [embed, '@OUTPUT@', 'shared_page_files', meson.current_source_dir(), '@INPUT@'],
)
