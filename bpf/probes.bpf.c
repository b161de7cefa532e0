/* One program serves these uprobes, since a start waits while each is verified, walker and all. */
#include "block_probes.h"
#include "interpreter_probes.h"
#include "sample_probes.h"

__s64 probes_dropped_ns;

SEC("uprobe")
int on_probe(struct pt_regs *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);
	struct process_config *config = thread ? config_of(thread) : NULL;
	if (!config)
		return 0;
	/* The task's own copy, which unlike the context may be read in any way. */
	struct pt_regs *registers = (struct pt_regs *)bpf_task_pt_regs(task);
	__u64 cookie = bpf_get_attach_cookie(context);
	__u64 handler = (cookie & HANDLER_BITS) >> HANDLER_SHIFT;
	cookie &= ~HANDLER_BITS;

	if (handler == HANDLER_ALLOCATOR_ENTRY)
		on_allocator_entry(registers, thread, config, cookie);
	else if (handler == HANDLER_ALLOCATOR_RETURN)
		on_allocator_return(registers, thread, config);
	else if (handler == HANDLER_COPY)
		on_copy(registers, thread, config);
	else if (handler == HANDLER_INTERPRETER)
		on_interpreter_probe(registers, thread, config, cookie);
	else
		on_sample_probe(registers, thread, config, cookie);
	return 0;
}
