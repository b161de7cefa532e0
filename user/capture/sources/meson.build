# Each of these defines NAME_source: see source.h. They are called in this order. To
# find what is unattributed, resident needs what is untouched, and a ledger that is not yet emptied.
source_names = [
  'workers', 'sampled_blocks', 'sample_probes', 'object_budget',
  'reused_objects', 'untouched', 'resident',
  'memory', 'large_requests', 'heap_cells',
  'sharing', 'pools', 'stacks', 'cpu_clock', 'ticks', 'contention',
  'waits', 'copies', 'collector', 'imports',
  'awaits', 'generated_code', 'gpu/gpu',
  'stalls', 'pool_workers', 'names',
  'in_use', 'earlier_memory', 'earlier_checks', 'carried_stacks', 'slow_leaks',
]

listed = []
foreach name : source_names
  sources += files(name + '.c')
  listed += 'SOURCE(@0@)'.format(name.split('/')[-1])
endforeach
configure_file(output: 'source_list.h', configuration: {'EACH_SOURCE': ' '.join(listed)})

sources += files(
  'event_loops.c',
  'gpu/nvml.c',
  'gpu/poller.c',
  'gpu/trail.c',
  'heap_audit.c',
  'heap_evidence.c',
  'heap_extent.c',
  'last_sample.c',
  'operation_names.c',
  'owned_memory.c',
  'sources.c',
)
