/*
 * Pages that a fault takes and that no call asked for: copies on write, and new shared memory. The
 * fault alone proves neither, since the page may be there already, so its allocation is watched.
 */
#include "meters.h"

#include <linux/magic.h>

#define GFP_MOVABLE 0x8
#define GFP_ZERO 0x100
/* The kernel's names for the preloaded library's ring, and for a shared anonymous mapping. */
#define RING_NAME "memfd:scalene-bpf"
#define ANONYMOUS_NAME "dev/zero"

enum backing {
	BACKING_OTHER,
	BACKING_SHARED_FILE,
	BACKING_SHARED_ANONYMOUS,
};

static __always_inline bool starts_with(const char *text, const char *start, int size)
{
	for (int i = 0; i < size; i++)
		if (text[i] != start[i])
			return false;
	return true;
}

static long read_backing(struct task_struct *task, struct vm_area_struct *vma, __u32 *backing)
{
	struct file *file = BPF_CORE_READ(vma, vm_file);
	if (!(vma->vm_flags & VM_MAYSHARE) ||
	    BPF_CORE_READ(file, f_inode, i_sb, s_magic) != TMPFS_MAGIC)
		return 0;
	char name[sizeof(RING_NAME) + 1] = { 0 };
	bpf_probe_read_kernel_str(name, sizeof(name),
				  BPF_CORE_READ(file, f_path.dentry, d_name.name));
	if (starts_with(name, ANONYMOUS_NAME, sizeof(ANONYMOUS_NAME)))
		*backing = BACKING_SHARED_ANONYMOUS;
	else if (!starts_with(name, RING_NAME, sizeof(RING_NAME)))
		*backing = BACKING_SHARED_FILE;
	return 0;
}

__noinline int backing_of(__u64 address)
{
	__u32 backing = BACKING_OTHER;
	bpf_find_vma(bpf_get_current_task_btf(), address, read_backing, &backing, 0);
	return (int)backing;
}

SEC("tp_btf/mm_page_alloc")
int on_new_page(__u64 *arguments)
{
	meter_count(HOOK_FAULTS);
	/* This runs for every page on the host. Ordinary anonymous ones are asked for zeroed. */
	if ((__u32)arguments[1] || (arguments[2] & (GFP_MOVABLE | GFP_ZERO)) != GFP_MOVABLE)
		return 0;
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);
	if (!thread || !thread->sampled_fault.address)
		return 0;
	struct sampled_fault fault = thread->sampled_fault;
	thread->sampled_fault.address = 0;
	/* Nothing tells of a fault's end, but the thread has then moved on. */
	if (fault.ip != REG_IP((struct pt_regs *)bpf_task_pt_regs(task)))
		return 0;

	int backing = fault.is_write_to_present ? BACKING_OTHER : backing_of(fault.address);
	struct process_config *config = config_of(thread);
	if ((!fault.is_write_to_present && backing == BACKING_OTHER) || !config ||
	    is_finalizing(config))
		return 0;
	struct walk *walk = walk_claim(
		fault.is_write_to_present ? EVENT_COPIED_PAGE : EVENT_SHARED_PAGE, thread, config);
	if (!walk) {
		count_loss(LOST_MEMORY_EVENTS);
		return 0;
	}
	walk->event.memory.address = fault.address;
	if (backing == BACKING_SHARED_ANONYMOUS)
		walk->event.flags = FLAG_IN_ALLOCATOR;
	walk_finish(walk, thread, URGENCY_PROBE, LOST_MEMORY_EVENTS);
	return 0;
}
