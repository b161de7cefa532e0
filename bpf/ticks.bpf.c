/* On-CPU time: one sample for each period of each CPU's clock. */
#include "common.h"

#define PAGE_BYTES 4096

bool native_frames;

/* User space knows where the entry probes are, but only this side sees a return probe. */
static __always_inline bool in_return_probe(struct task_struct *task, struct pt_regs *user,
					    const struct thread *thread,
					    const struct image_config *config)
{
	__u64 ip = REG_IP(user);
	__u64 trampoline_page = task->mm->uprobes_state.xol_area->vaddr;
	return IS_RETURN_PROBE_SYSCALL(user) ||
	       (trampoline_page && (ip - trampoline_page) >> page_shift == 0) ||
	       (config->alloc_window && ip == thread->probed_return_ip);
}

static __always_inline bool send_c_stack(const struct thread *thread, struct pt_regs *user)
{
	struct c_stack *record =
		ring_has_room(bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA), URGENCY_C_STACK)
			? bpf_ringbuf_reserve(&ring, sizeof(*record), 0)
			: NULL;
	if (!record) {
		count_loss(LOST_C_STACKS);
		return false;
	}
	event_init(&record->event, EVENT_C_STACK, thread);
	record->event.user = (struct native_registers){ REG_IP(user), REG_SP(user), REG_FP(user),
							REG_LINK(user) };
	/* Whole pages, as far as they can be read: the stack may end at any of them. */
	__u64 first_page = record->event.user.sp & ~(PAGE_BYTES - 1ULL);
	record->event.memory.address = first_page;
	for (__u64 size = 0; size < C_STACK_BYTES; size += PAGE_BYTES) {
		if (bpf_probe_read_user(record->bytes + size, PAGE_BYTES,
					(void *)(first_page + size)))
			break;
		record->event.memory.size = size + PAGE_BYTES;
	}
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return true;
}

SEC("perf_event")
int on_tick(struct bpf_perf_event_data *context)
{
	bool in_kernel = (__s64)REG_IP(&context->regs) < 0;
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);
	struct image_config *config = thread ? config_of(thread) : NULL;
	if (!config)
		return 0;

	struct walk *walk = walk_claim(EVENT_TICK, thread, config);
	if (!walk) {
		count_loss(LOST_TICKS);
		return 0;
	}
	if (thread->state == THREAD_UNTRACKED)
		wait_end(thread, walk->event.time_ns);

	struct pt_regs *user = (struct pt_regs *)bpf_task_pt_regs(task);
	walk->event.tick.ip = REG_IP(user);
	walk->event.tick.period_ns = context->sample_period;
	if (in_kernel)
		walk->event.flags |= FLAG_IN_KERNEL;
	if (in_return_probe(task, user, thread, config))
		walk->event.flags |= FLAG_IN_RETURN_PROBE;
	if (native_frames && walk->event.tick.ip - config->eval_loop >= config->eval_loop_bytes &&
	    send_c_stack(thread, user))
		walk->event.flags |= FLAG_SENT_C_STACK;
	struct image_state *state = state_of(thread);
	if (state && state->gil_waiters > 0)
		walk->event.tick.gil_waiters = state->gil_waiters;

	stack_find_top(walk, thread);
	stack_walk(walk);
	stack_read_collector(walk);
	if (walk_send(walk, URGENCY_SAMPLE))
		count_loss(LOST_TICKS);
	walk_release(walk);
	return 0;
}
