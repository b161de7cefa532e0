/* Mapping system calls and page faults. */
#include "meters.h"

#include <asm-generic/errno-base.h>
#include <linux/mman.h>

#define MAX_ERRNO 4095
#define RESIDENT_STEP_PAGES 16
#define HUGE_PAGE_CHECKS 8
/* In the error code of x86, where alone faults have these tracepoints. */
#define FAULT_WRITE_TO_PRESENT 3
/*
 * After a burst, a stack is read only this often. Growth then waits for the next one, and a small
 * mapping takes the last one if its innermost frames are the same.
 */
#define WALK_PAUSE_NS 500000
#define WALK_BURST_NS 2000000000
#define SMALL_MAPPING_BYTES (1 << 20)
#define MAPPING_FRESH_NS 2000000

__u64 lost_touches;
/* With vm.overcommit_memory=2 the kernel ignores MAP_NORESERVE, and keeps no trace of it. */
bool strict_overcommit;

static __always_inline bool area_has(const struct known_area *area, __u64 address)
{
	return address - area->start < area->end - area->start;
}

static long read_vma(struct task_struct *task, struct vm_area_struct *vma, struct known_area *area)
{
	/* No heap is wiped on a fork, but the preloaded library's own tables are. */
	*area = (struct known_area){ vma->vm_start, vma->vm_end,
				     !vma->vm_file && !(vma->vm_flags & VM_WIPEONFORK) &&
					     (strict_overcommit || vma->vm_flags & VM_NORESERVE) };
	return 0;
}

/*
 * glibc's thread heaps, mimalloc and jemalloc all reserve with MAP_NORESERVE. Without that mark,
 * any anonymous memory but a stack or the heap may be one; user space passes over what has an
 * owner.
 */
__noinline int is_reservation(struct thread *thread, __u64 address)
{
	if (!thread)
		return false;
	struct task_struct *task = bpf_get_current_task_btf();
	struct known_area area = { 0 };
	/* It is busy while another thread changes the mappings. */
	if (bpf_find_vma(task, address, read_vma, &area, 0) != -EBUSY) {
		thread->last_area = area;
	} else if (!area_has(&thread->last_area, address)) {
		__sync_fetch_and_add(&lost_touches, 1);
		return false;
	}
	if (!strict_overcommit)
		return thread->last_area.reserved;
	struct pt_regs *user = (struct pt_regs *)bpf_task_pt_regs(task);
	return thread->last_area.reserved && !area_has(&thread->last_area, REG_SP(user)) &&
	       !area_has(&thread->last_area, task->mm->brk - 1) &&
	       !area_has(&thread->last_stack, address);
}

/* What one entry of the page table's second level maps. */
static __always_inline __u64 huge_page_bytes(void)
{
	return 1ULL << (2 * page_shift - 3);
}

/*
 * The kernel's count moves in steps that grow with the number of CPUs, so a large step alone proves
 * nothing. Our reads fault nothing in, and so succeed only on pages that are there.
 */
__noinline int is_in_huge_page(__u64 address)
{
	__u64 bytes = huge_page_bytes();
	for (__u64 part = 1; part <= HUGE_PAGE_CHECKS; part++) {
		__u8 byte = 0;
		__u64 at = (address & ~(bytes - 1)) + bytes / HUGE_PAGE_CHECKS * part - 1;
		if (bpf_probe_read_user(&byte, 1, (void *)at))
			return false;
	}
	return true;
}

/* Returns the bytes that became resident since the last report, once they are worth one. */
static __always_inline __u64 take_resident_growth(struct process_state *state, bool *huge)
{
	__s64 now = resident_pages(bpf_get_current_task_btf()->mm);
	__s64 growth = now - state->resident_pages;
	if (growth >= 0 && growth < RESIDENT_STEP_PAGES)
		return 0;
	growth = now - __sync_lock_test_and_set(&state->resident_pages, now);
	if (growth <= 0)
		return 0;

	__sync_fetch_and_add(&state->unreported_pages, growth);
	*huge = (__u64)growth << page_shift >= huge_page_bytes();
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

/* Not inlined: the frames from on_syscall_exit() down through the walker take all 512 bytes. */
__noinline __u64 anonymous_bytes(void)
{
	__s64 pages = count_pages(bpf_get_current_task_btf()->mm).anonymous;
	return pages > 0 ? pages << page_shift : 0;
}

/* Sends a memory event of the current thread, with its stacks unless it only releases memory. */
__noinline int report_mapping(struct thread *thread, struct event *facts)
{
	struct process_config *config = thread ? config_of(thread) : NULL;
	if (!config || !facts)
		return 0;
	if (is_finalizing(config)) {
		/* If the interpreter starts again, user space must know that it missed these. */
		if (facts->kind == EVENT_UNMAP) {
			event_init(facts, EVENT_FINALIZING, thread);
			ring_send(facts, sizeof(*facts), URGENCY_PROBE);
		}
		return 0;
	}
	/* A large one is still sent, for the resident count that it starts from. */
	if (config->has_library && (facts->kind == EVENT_MAP || facts->kind == EVENT_REMAP) &&
	    facts->memory.size < SMALL_MAPPING_BYTES)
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
	walk->event.memory.anonymous_bytes = anonymous_bytes();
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

/* C libraries map a thread's stack closed, and then open all but its guard page. */
static __always_inline bool is_new_stack(__u64 protection, __u64 flags)
{
	return flags & MAP_STACK || (protection == PROT_NONE && !(flags & MAP_NORESERVE));
}

/* Describes a successful call. Returns false if it neither takes nor gives back memory. */
static __always_inline bool describe_call(struct event *facts, long number, struct pt_regs *call,
					  __u64 result, struct thread *thread,
					  struct process_state *state)
{
	__u64 third = REG_ARG3(call);
	facts->kind = EVENT_UNMAP;
	facts->memory.address = SYSCALL_ARG1(call);
	facts->memory.size = REG_ARG2(call);

	switch (number) {
	case NR_MMAP:
		facts->memory.address = result;
		thread->last_stack.start = result;
		thread->last_stack.end =
			result + (is_new_stack(third, SYSCALL_ARG4(call)) ? facts->memory.size : 0);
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
		return (third & PROT_WRITE) && is_reservation(thread, facts->memory.address);
	case NR_MADVISE:
		facts->flags = FLAG_RESERVATION;
		return (third == MADV_DONTNEED || third == MADV_FREE) &&
		       is_reservation(thread, facts->memory.address);
	default:
		return true;
	}
}

/* Reports what has become resident. `address` is the page whose fault did that, or 0. */
static __always_inline void report_growth(struct thread *thread, struct process_state *state,
					  __u64 address)
{
	bool huge = false;
	__u64 growth = take_resident_growth(state, &huge);
	if (!growth || faults_are_off) /* then the ticks tell of it */
		return;
	struct event facts = { .kind = EVENT_TOUCH };
	facts.memory.resident_growth = growth;
	if (huge && address && is_in_huge_page(address) && is_reservation(thread, address)) {
		facts.flags = FLAG_RESERVATION;
		facts.memory.size = huge_page_bytes();
		facts.memory.address = address;
	}
	report_mapping(thread, &facts);
}

static __always_inline void report_touch(struct thread *thread, __u64 address)
{
	bool halves_granule = (address & (TOUCH_GRANULE_BYTES - 1)) >> page_shift ==
			      TOUCH_GRANULE_BYTES / 2 >> page_shift;
	if (!halves_granule || !is_reservation(thread, address))
		return;
	struct event facts = { .kind = EVENT_TOUCH, .flags = FLAG_RESERVATION };
	facts.memory.size = TOUCH_GRANULE_BYTES;
	facts.memory.address = address;
	report_mapping(thread, &facts);
}

static __always_inline void report_call(struct thread *thread, long number, struct pt_regs *call,
					__u64 result)
{
	struct process_state *state = state_of(thread);
	if (!state || result >= (__u64)-MAX_ERRNO)
		return;
	struct event *facts = &thread->mapping_call;
	__builtin_memset(facts, 0, sizeof(*facts));
	if (describe_call(facts, number, call, result, thread, state))
		report_mapping(thread, facts);

	/* MAP_POPULATE makes pages resident with no fault, and an unmap lowers the base line. */
	report_growth(thread, state, 0);
}

static __always_inline __u64 hash_call(long number, struct pt_regs *call, __u64 result)
{
	return ((SYSCALL_ARG1(call) * 31 + REG_ARG2(call)) * 31 + result) * 31 + number;
}

SEC("tp_btf/sys_exit")
int on_syscall_exit(__u64 *arguments)
{
	/* This runs for every system call on the host, so the cheapest test comes first. */
	struct pt_regs *call = (struct pt_regs *)arguments[0];
	long number = SYSCALL_NUMBER(call);
	bool maps = number == NR_MMAP || number == NR_MUNMAP || number == NR_MREMAP ||
		    number == NR_BRK || number == NR_MPROTECT || number == NR_MADVISE;
	__u64 result = arguments[1];
	struct thread *thread = maps ? thread_of(bpf_get_current_task_btf()) : NULL;
	if (!thread) {
		meter_count(HOOK_CALLS);
		return 0;
	}
	__u64 start_ns = meter_start(HOOK_CALLS);
	thread->last_call = hash_call(number, call, result);
	report_call(thread, number, call, result);
	meter_stop(HOOK_CALLS, start_ns);
	return 0;
}

/* Just after the system call in one of libc's wrappers. The cookie is the call's number. */
SEC("uprobe")
int on_wrapper(struct pt_regs *registers)
{
	struct thread *thread = thread_of(bpf_get_current_task_btf());
	if (!thread)
		return 0;
	long number = (long)bpf_get_attach_cookie(registers);
	/* The task's own copy, which unlike the context may be read in any way. */
	struct pt_regs *call = (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
	__u64 result = REG_RESULT(call);
	/* While one takes over from the other, the tracepoint is on too. */
	bool is_reported = thread->last_call == hash_call(number, call, result);
	thread->last_call = 0;
	if (!is_reported)
		report_call(thread, number, call, result);
	return 0;
}

/* One page of each run, at a place that varies: writes at a fixed stride must not all hit or miss.
 */
static __always_inline bool is_sampled_page(__u64 address)
{
	__u64 page = address >> page_shift;
	__u64 mixed = page / PAGES_PER_SAMPLE * 0x9e3779b97f4a7c15ULL;
	return page % PAGES_PER_SAMPLE == mixed / (-1ULL / PAGES_PER_SAMPLE + 1);
}

/*
 * These three do the work of on_fault at a fraction of its cost. Interrupts are off before a fault,
 * and looking up a mapping then takes microseconds, so that is left for after it.
 */
static __always_inline int before_fault(__u64 address, __u64 cause)
{
	meter_count(HOOK_FAULTS);
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);
	if (!thread)
		return 0;
	thread->fault_address = address;
	thread->sampled_fault.address = 0;
	if (is_sampled_page(address))
		thread->sampled_fault = (struct sampled_fault){
			address, REG_IP((struct pt_regs *)bpf_task_pt_regs(task)),
			(cause & FAULT_WRITE_TO_PRESENT) == FAULT_WRITE_TO_PRESENT
		};
	return 0;
}

SEC("tp_btf/page_fault_user")
int on_user_fault(__u64 *arguments)
{
	return before_fault(arguments[0], arguments[2]);
}

SEC("tp_btf/page_fault_kernel")
int on_kernel_fault(__u64 *arguments)
{
	/* A fault in our own reading of the target's memory, which is not handled, touches nothing.
	 */
	return bpf_get_current_task_btf()->pagefault_disabled
		       ? 0
		       : before_fault(arguments[0], arguments[2]);
}

static __always_inline int after_fault(struct mm_struct *mm)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);
	if (!thread || mm != task->mm)
		return 0;
	__u64 address = thread->fault_address;
	thread->fault_address = 0;
	report_touch(thread, address);

	/* The kernel's count moves in steps. */
	__s64 pages = resident_pages(task->mm);
	if (pages == thread->resident_pages)
		return 0;
	thread->resident_pages = pages;
	struct process_state *state = state_of(thread);
	if (state)
		report_growth(thread, state, address);
	return 0;
}

SEC("tp_btf/rss_stat")
int on_resident_change(__u64 *arguments)
{
	__u64 start_ns = meter_start(HOOK_FAULTS);
	after_fault((struct mm_struct *)arguments[0]);
	meter_stop(HOOK_FAULTS, start_ns);
	return 0;
}

/* After each minor fault, on kernels that lack the tracepoints above. */
SEC("perf_event")
int on_fault(struct bpf_perf_event_data *context)
{
	__u64 address = context->addr;
	__u64 start_ns = meter_start(HOOK_FAULTS);
	struct thread *thread = thread_of(bpf_get_current_task_btf());
	struct process_state *state = thread ? state_of(thread) : NULL;
	if (state) {
		report_growth(thread, state, address);
		report_touch(thread, address);
	}
	meter_stop(HOOK_FAULTS, start_ns);
	return 0;
}
