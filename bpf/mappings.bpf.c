/* The memory sources that are always on: mapping system calls and page faults. */
#include "common.h"

#include <linux/mman.h>

#define MAX_ERRNO 4095
#define RESIDENT_STEP_PAGES 16
/*
 * After a burst, a stack is read only this often. Growth then waits for the next one, and a small
 * mapping takes the last one if its innermost frames are the same.
 */
#define WALK_PAUSE_NS 500000
#define WALK_BURST_NS 2000000000
#define SMALL_MAPPING_BYTES (1 << 20)
#define MAPPING_FRESH_NS 2000000

__u64 reused_mapping_stacks;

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

	__sync_fetch_and_add(&state->unreported_pages, growth);
	*huge = (__u64)growth << page_shift >= HUGE_PAGE_BYTES;
	if (!*huge && !rate_allows(&state->reports_paid_until_ns, bpf_ktime_get_ns(), WALK_PAUSE_NS,
				   WALK_BURST_NS))
		return 0;
	return __sync_lock_test_and_set(&state->unreported_pages, 0) << page_shift;
}

/*
 * Adds the Python and C stacks, or the flag that stands for them. Returns false if it is not sent.
 * Inlined, since the walker below it already takes the eight calls that verifiers allow.
 */
static __always_inline bool send_with_stacks(struct walk *walk, struct thread *thread)
{
	struct event *event = &walk->event;
	struct mapping_slot *slot = &thread->mapping_slots[MAPPING_SLOT(event->kind)];
	struct pt_regs *user = (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
	__u64 signature = stack_signature(walk) ^ walk->frame ^ REG_SP(user) << 16;
	if (!rate_allows(&thread->mappings_paid_until_ns, event->time_ns, WALK_PAUSE_NS,
			 WALK_BURST_NS) &&
	    event->memory.size <= SMALL_MAPPING_BYTES && slot->signature == signature &&
	    event->time_ns - slot->walked_at_ns < MAPPING_FRESH_NS) {
		reused_mapping_stacks++;
		event->flags |= FLAG_SAME_STACKS;
		return walk_send(walk, URGENCY_SAMPLE) == 0;
	}
	stack_walk(walk);
	stack_add_native(walk);
	if (walk_send(walk, URGENCY_SAMPLE))
		return false;
	*slot = (struct mapping_slot){ signature, event->time_ns };
	return true;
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
	walk->frame = 0;
	if (facts->kind != EVENT_UNMAP)
		stack_find_top(walk, thread);
	bool sent = false;
	if (facts->kind == EVENT_UNMAP || facts->kind == EVENT_TOUCH ||
	    facts->flags & FLAG_IN_ALLOCATOR) {
		stack_walk(walk);
		sent = walk_send(walk, URGENCY_SAMPLE) == 0;
	} else {
		sent = send_with_stacks(walk, thread);
	}
	if (!sent)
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
