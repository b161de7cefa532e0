/* The memory sources that are always on: mapping system calls and page faults. */
#include "common.h"

#include <linux/mman.h>

#define MAX_ERRNO 4095
#define RESIDENT_STEP_PAGES 16
/* After a burst, growth is reported only this often, each time with all that came meanwhile. */
#define GROWTH_REPORT_PAUSE_NS 500000
#define GROWTH_REPORT_BURST_NS 2000000000

static long read_vma(struct task_struct *task, struct vm_area_struct *vma, bool *reserved)
{
	*reserved = !vma->vm_file && (vma->vm_flags & VM_NORESERVE);
	return 0;
}

/* glibc's thread heaps, mimalloc and jemalloc all reserve with MAP_NORESERVE. */
static __always_inline bool is_reservation(__u64 address)
{
	bool reserved = false;
	bpf_find_vma(bpf_get_current_task_btf(), address, read_vma, &reserved, 0);
	return reserved;
}

/* Returns the bytes that became resident since the last report, once they are worth one. */
static __always_inline __u64 take_resident_growth(struct image_state *state, bool *huge)
{
	__s64 now = resident_pages(bpf_get_current_task_btf()->mm);
	__s64 growth = now - state->resident_pages;
	if (growth >= 0 && growth < RESIDENT_STEP_PAGES)
		return 0;
	growth = now - __sync_lock_test_and_set(&state->resident_pages, now);
	if (growth <= 0)
		return 0;

	__u64 now_ns = bpf_ktime_get_ns();
	__u64 paid_until_ns =
		state->reports_paid_until_ns > now_ns ? state->reports_paid_until_ns : now_ns;
	__sync_fetch_and_add(&state->unreported_pages, growth);
	*huge = (__u64)growth << page_shift >= HUGE_PAGE_BYTES;
	if (paid_until_ns > now_ns + GROWTH_REPORT_BURST_NS && !*huge)
		return 0;
	state->reports_paid_until_ns = paid_until_ns + GROWTH_REPORT_PAUSE_NS;
	return __sync_lock_test_and_set(&state->unreported_pages, 0) << page_shift;
}

/* Sends a memory event of the current thread, with its stacks unless it only releases memory. */
__noinline int report_mapping(struct thread *thread, struct event *facts)
{
	struct image_config *config = thread ? config_of(thread) : NULL;
	if (!config || !facts || is_finalizing(config))
		return 0;
	/* The block that a probed allocator returns is the allocation, not how it got the room. */
	if (facts->kind != EVENT_UNMAP && in_probed_allocator(thread, config)) {
		if (facts->kind == EVENT_MAP || facts->kind == EVENT_REMAP)
			return 0;
		facts->flags |= FLAG_IN_ALLOCATOR;
	}
	struct walk *walk = walk_claim(facts->kind, thread, config);
	if (!walk) {
		count_loss(LOST_MEMORY_EVENTS);
		return 0;
	}
	walk->event.flags = facts->flags;
	walk->event.memory = facts->memory;
	walk->event.user.ip =
		REG_IP((struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf()));
	if (facts->kind != EVENT_UNMAP) {
		stack_find_top(walk, thread);
		stack_walk(walk);
		if (facts->kind != EVENT_TOUCH && !(facts->flags & FLAG_IN_ALLOCATOR))
			stack_add_native(walk);
	}
	if (walk_send(walk, URGENCY_SAMPLE))
		count_loss(LOST_MEMORY_EVENTS);
	walk_release(walk);
	return 0;
}

static __always_inline bool is_allocation(__u64 protection, __u64 flags)
{
	/* MAP_FIXED is the dynamic loader placing a library's zeroed data. */
	return (protection & PROT_WRITE) && (flags & MAP_ANONYMOUS) &&
	       !(flags & (MAP_NORESERVE | MAP_STACK | MAP_GROWSDOWN | MAP_FIXED));
}

/* Describes a successful call. Returns false if it neither takes nor gives back memory. */
static __always_inline bool describe_call(struct event *facts, struct pt_regs *call, __u64 result,
					  struct image_state *state)
{
	__u64 third = REG_ARG3(call);
	facts->kind = EVENT_UNMAP;
	facts->memory.address = SYSCALL_ARG1(call);
	facts->memory.size = REG_ARG2(call);

	switch (SYSCALL_NUMBER(call)) {
	case NR_MMAP:
		facts->memory.address = result;
		if (!is_allocation(third, SYSCALL_ARG4(call)))
			return SYSCALL_ARG4(call) & MAP_FIXED;
		facts->kind = EVENT_MAP;
		return true;
	case NR_MREMAP:
		facts->kind = EVENT_REMAP;
		facts->memory.old_address = facts->memory.address;
		facts->memory.old_size = facts->memory.size;
		facts->memory.address = result;
		facts->memory.size = third;
		return true;
	case NR_BRK: {
		__u64 old = state->brk;
		state->brk = result;
		facts->kind = result > old ? EVENT_HEAP_GROWTH : EVENT_UNMAP;
		facts->memory.address = result > old ? old : result;
		facts->memory.size = result > old ? result - old : old - result;
		return result != old;
	}
	case NR_MPROTECT:
		facts->kind = EVENT_HEAP_GROWTH;
		facts->flags = FLAG_RESERVATION;
		return (third & PROT_WRITE) && is_reservation(facts->memory.address);
	case NR_MADVISE:
		return (third == MADV_DONTNEED || third == MADV_FREE) &&
		       is_reservation(facts->memory.address);
	default:
		return true;
	}
}

/* Reports what has become resident. `address` is the page whose fault did that, or 0. */
static __always_inline void report_growth(struct thread *thread, struct image_state *state,
					  __u64 address)
{
	bool huge = false;
	__u64 growth = take_resident_growth(state, &huge);
	if (!growth)
		return;
	struct event facts = { .kind = EVENT_TOUCH };
	facts.memory.resident_growth = growth;
	if (huge && is_reservation(address)) {
		facts.flags = FLAG_RESERVATION;
		facts.memory.size = HUGE_PAGE_BYTES;
		facts.memory.address = address;
	}
	report_mapping(thread, &facts);
}

static __always_inline void report_touch(struct thread *thread, __u64 address)
{
	bool halves_granule = (address & (TOUCH_GRANULE_BYTES - 1)) >> page_shift ==
			      TOUCH_GRANULE_BYTES / 2 >> page_shift;
	if (!halves_granule || !is_reservation(address))
		return;
	struct event facts = { .kind = EVENT_TOUCH, .flags = FLAG_RESERVATION };
	facts.memory.size = TOUCH_GRANULE_BYTES;
	facts.memory.address = address;
	report_mapping(thread, &facts);
}

SEC("tp_btf/sys_exit")
int on_syscall_exit(__u64 *arguments)
{
	/* This runs for every system call on the host, so the cheapest test comes first. */
	struct pt_regs *call = (struct pt_regs *)arguments[0];
	long number = SYSCALL_NUMBER(call);
	if (number != NR_MMAP && number != NR_MUNMAP && number != NR_MREMAP && number != NR_BRK &&
	    number != NR_MPROTECT && number != NR_MADVISE)
		return 0;
	__u64 result = arguments[1];
	struct thread *thread = thread_of(bpf_get_current_task_btf());
	struct image_state *state = thread ? state_of(thread) : NULL;
	if (!state || result >= (__u64)-MAX_ERRNO)
		return 0;

	struct event facts = { 0 };
	if (describe_call(&facts, call, result, state))
		report_mapping(thread, &facts);

	/* MAP_POPULATE makes pages resident with no fault, and an unmap lowers the base line. */
	report_growth(thread, state, 0);
	return 0;
}

/*
 * These three do the work of on_fault at a fraction of its cost. Interrupts are off before a fault,
 * and looking up a mapping then takes microseconds, so that is left for after it.
 */
static __always_inline int before_fault(__u64 address)
{
	struct thread *thread = thread_of(bpf_get_current_task_btf());
	if (thread)
		thread->fault_address = address;
	return 0;
}

SEC("tp_btf/page_fault_user")
int on_user_fault(__u64 *arguments)
{
	return before_fault(arguments[0]);
}

SEC("tp_btf/page_fault_kernel")
int on_kernel_fault(__u64 *arguments)
{
	/* A fault in our own reading of the target's memory, which is not handled, touches nothing.
	 */
	return bpf_get_current_task_btf()->pagefault_disabled ? 0 : before_fault(arguments[0]);
}

SEC("tp_btf/rss_stat")
int on_resident_change(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);
	if (!thread || (struct mm_struct *)arguments[0] != task->mm)
		return 0;
	__u64 address = thread->fault_address;
	thread->fault_address = 0;
	report_touch(thread, address);

	/* The kernel's count moves in steps. */
	__s64 pages = resident_pages(task->mm);
	if (pages == thread->resident_pages)
		return 0;
	thread->resident_pages = pages;
	struct image_state *state = state_of(thread);
	if (state)
		report_growth(thread, state, address);
	return 0;
}

/* After each minor fault, on kernels that lack the tracepoints above. */
SEC("perf_event")
int on_fault(struct bpf_perf_event_data *context)
{
	__u64 address = context->addr;
	struct thread *thread = thread_of(bpf_get_current_task_btf());
	struct image_state *state = thread ? state_of(thread) : NULL;
	if (state) {
		report_growth(thread, state, address);
		report_touch(thread, address);
	}
	return 0;
}
