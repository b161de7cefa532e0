sources += files(
  'live.c',
  'screen.c',
  'status_line.c',
)
