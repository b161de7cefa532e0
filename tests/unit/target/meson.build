unit_tests += files(
  'compiled_names_test.c',
  'elf_cache_test.c',
  'machine_code_test.c',
  'memory_room_test.c',
  'native_test.c',
  'zip_test.c',
)
