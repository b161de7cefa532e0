/* On-CPU time: one sample for each period of each CPU's clock. */
#include "meters.h"

#define PAGE_BYTES 4096

bool native_frames;

/* User space knows where the entry probes are, but only this side sees a return probe. */
static __always_inline bool in_return_probe(struct task_struct *task, struct pt_regs *user,
					    const struct thread *thread,
					    const struct process_config *config)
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

/* Returns 0 if the address cannot be read. */
static __always_inline __u64 user_word(__u64 address)
{
	__u64 word = 0;
	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/* Whether the tick is in the machine code of the executor that its thread is running. */
static __always_inline bool in_jit_code(const struct walk *walk)
{
	const struct py_layout *py = &walk->py;
	if (!py->tstate_executor || !(walk->event.flags & FLAG_HOLDS_GIL))
		return false;
	__u64 executor = user_word(walk->tstate + py->tstate_executor);
	return executor && walk->event.tick.ip - user_word(executor + py->executor_code) <
				   user_word(executor + py->executor_code_size);
}

/* Faults take CPU time, so the ticks that fall in one are a fair sample of them. */
static __always_inline __u64 take_faults(struct task_struct *task, struct thread *thread,
					 bool in_fault)
{
	__u64 told = thread->faults;
	if (faults_are_off && told && !in_fault)
		return 0;
	thread->faults = faults_are_off ? task->min_flt : 0;
	return faults_are_off && told ? thread->faults - told : 0;
}

static __always_inline int sample(struct bpf_perf_event_data *context)
{
	bool in_kernel = (__s64)REG_IP(&context->regs) < 0;
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);
	struct process_config *config = thread ? config_of(thread) : NULL;
	if (!config)
		return 0;

	struct walk *walk = walk_claim(EVENT_TICK, thread, config);
	if (!walk) {
		count_loss(LOST_TICKS);
		return 0;
	}
	if (thread->state == THREAD_UNTRACKED && !switches_are_off)
		wait_end(thread, walk->event.time_ns);

	struct pt_regs *user = (struct pt_regs *)bpf_task_pt_regs(task);
	walk->event.tick.ip = REG_IP(user);
	walk->event.tick.period_ns = context->sample_period;
	walk->event.tick.faults = take_faults(task, thread, in_kernel && SYSCALL_NUMBER(user) < 0);
	if (in_kernel)
		walk->event.flags |= FLAG_IN_KERNEL;
	if (in_return_probe(task, user, thread, config))
		walk->event.flags |= FLAG_IN_RETURN_PROBE;
	struct process_state *state = state_of(thread);
	if (state && state->gil_waiters > 0)
		walk->event.tick.gil_waiters = state->gil_waiters;

	stack_find_top(walk, thread);
	stack_walk(walk);
	stack_read_collector(walk);
	if (walk->event.tick.ip - config->bytecode.start >= config->bytecode.bytes &&
	    in_jit_code(walk))
		walk->event.flags |= FLAG_IN_JIT_CODE;
	if (native_frames && !tick_runs_bytecode(&walk->event, &config->bytecode) &&
	    send_c_stack(thread, user))
		walk->event.flags |= FLAG_SENT_C_STACK;
	if (walk_send(walk, URGENCY_SAMPLE))
		count_loss(LOST_TICKS);
	walk_release(walk);
	return 0;
}

SEC("perf_event")
int on_tick(struct bpf_perf_event_data *context)
{
	__u64 start_ns = meter_start(HOOK_CLOCK);
	sample(context);
	meter_stop(HOOK_CLOCK, start_ns);
	return 0;
}
