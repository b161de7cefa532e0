sources += files(
  'doctor/checklist.c',
  'doctor/doctor.c',
  'doctor/host.c',
  'doctor/process.c',
)
subdir('commands')
subdir('options')
