libraries += dependency('yajl') # for profile/json_parse.c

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
sources += custom_target(
  input: files(
    'page/charts.css',
    'page/tables.css',
    'page/layout.css',
    'page/model.js',
    'page/columns.js',
    'page/charts.js',
    'page/highlight.js',
    'page/prompt.js',
    'page/table.js',
    'page/navigation.js',
    'page/summary.js',
    'page/source.js',
    'page/stack_tree.js',
    'page/flames.js',
    'page/timeline.js',
    'page/main.js',
  ),
  output: 'report_page_files.c',
  command: [embed, '@OUTPUT@', 'report_page_files', meson.current_source_dir(), '@INPUT@'],
)
