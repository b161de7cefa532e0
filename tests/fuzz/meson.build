foreach name : [
  'budgets', 'config', 'elf', 'frames', 'heap', 'line_table', 'maps', 'objects', 'profile',
  'ring', 'source_text',
]
  executable(
    'fuzz-' + name,
    name + '.c',
    'fuzz.c',
    dependencies: core,
    link_args: ['-fsanitize=fuzzer', '-Wl,--wrap=memory_read'],
  )
endforeach
