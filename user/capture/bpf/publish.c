#include "capture/bpf/publish.h"

#include "capture/preloaded.h"
#include "capture/probe_windows.h"
#include "capture/sources/stacks.h"

static bool has_ring(struct process *process)
{
	return preloaded_process(process)->is_heard && !preloaded_process(process)->is_by_probes;
}

static bool *told_of_ring(struct process *process)
{
	static const struct state_type type = { .size = sizeof(bool) };
	return states_get(&process->states, &type);
}

bool publish_is_behind(struct process *process)
{
	return *told_of_ring(process) != has_ring(process);
}

void publish_process(struct kernel *kernel, struct process *process)
{
	*told_of_ring(process) = has_ring(process);
	const struct runtime *runtime = &process->runtime;
	const uint32_t *windows = probe_windows_of(process)->open;
	struct process_config config = {
		.layout = runtime->layout,
		.code_salt = stacks_code_salt(process),
		.alloc_window = (uint16_t)windows[GROUP_ALLOCATIONS],
		.copy_window = windows[GROUP_COPIES] != 0,
		.glibc_chunks = runtime->libc.is_glibc,
		.has_library = has_ring(process),
		.min_copy_bytes = (uint32_t)runtime->libc.min_copy_bytes,
		.gc_window = windows[GROUP_COLLECTOR],
		.bytecode = runtime_bytecode_map(runtime),
	};
	kernel_configure(kernel, process->id, &config);
}
