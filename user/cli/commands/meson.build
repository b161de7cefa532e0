sources += files(
  'agent.c',
  'control.c',
  'destinations.c',
  'diff.c',
  'dump.c',
  'heap.c',
  'help.c',
  'merge.c',
  'record.c',
  'view.c',
)
