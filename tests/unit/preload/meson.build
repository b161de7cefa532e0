# The library's own sources, which no other part of the profiler links.
unit_tests += files(
  '../../../user/preload/sampling.c',
  '../../../user/preload/tracked.c',
  'sampling_test.c',
  'tracked_test.c',
)
