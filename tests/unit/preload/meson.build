# The library's own sources, which no other part of the profiler links.
unit_tests += files(
  '../../../user/preload/sampling.c',
  'sampling_test.c',
)
