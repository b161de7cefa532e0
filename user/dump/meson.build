sources += files(
  'deadlocks.c',
  'dump.c',
  'json.c',
  'lock_names.c',
  'look.c',
  'model.c',
  'tasks.c',
  'text.c',
  'threads.c',
  'waits.c',
)
