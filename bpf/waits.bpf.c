/*
 * Off-CPU time. Every wait is timed exactly and added to one of the thread's slots; user space
 * learns a slot's stack when the thread blocks, and its total when the slot is next given out.
 */
#include "meters.h"

/* Walks at context switches may take 1/WALK_COST_FACTOR of a CPU, averaged over the burst. */
#define WALK_COST_FACTOR 250
#define WALK_BURST_NS 2500000000

/* Idle time is when no profiled thread runs. The clock advances by one waiting thread's share. */
__s64 running_threads;
__s64 idle_sharers;
__u64 last_stop_ns;
__u64 idle_clock_ns;

__u64 reused_wait_stacks;

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} walks_paid_until SEC(".maps");

static __always_inline void stop_running(__u64 now_ns)
{
	last_stop_ns = now_ns;
	__sync_fetch_and_add(&running_threads, -1);
}

static __always_inline void start_waiting(struct thread *thread, __u64 now_ns, bool shares_idle)
{
	thread->blocked_at_ns = now_ns;
	thread->idle_clock_at_block = idle_clock_ns;
	thread->shares_idle = shares_idle;
	if (shares_idle)
		__sync_fetch_and_add(&idle_sharers, 1);
}

/* What each waiting thread is owed for the idle time that is passing, if no thread runs. */
static __always_inline __u64 idle_share(__u64 now_ns)
{
	__s64 sharers = idle_sharers;
	__u64 idle_since_ns = last_stop_ns;
	return sharers > 0 && now_ns > idle_since_ns ? (now_ns - idle_since_ns) / (__u64)sharers
						     : 0;
}

/* Marks the thread as running. The sweep may race with the scheduler to do so; one of them wins. */
__noinline int wait_end(struct thread *thread, __u64 now_ns)
{
	if (!thread)
		return 0;
	__u32 previous = __sync_lock_test_and_set(&thread->state, THREAD_RUNNING);
	if (previous == THREAD_RUNNING)
		return 0;

	__u64 share_ns = idle_share(now_ns);
	if (__sync_fetch_and_add(&running_threads, 1) == 0)
		__sync_fetch_and_add(&idle_clock_ns, share_ns);
	if (previous != THREAD_WAITING)
		return 0;

	if (thread->shares_idle)
		__sync_fetch_and_add(&idle_sharers, -1);
	__s64 gil_waiters = 0;
	struct process_state *state = thread->gil_role ? state_of(thread) : NULL;
	if (state && thread->gil_role == FLAG_WAITS_FOR_GIL)
		__sync_fetch_and_add(&state->gil_waiters, -1);
	else if (state && state->gil_waiters > 0)
		gil_waiters = state->gil_waiters;

	__u64 index = thread->slot;
	__u64 wait_ns = now_ns > thread->blocked_at_ns ? now_ns - thread->blocked_at_ns : 0;
	thread->waited_ns += wait_ns;
	if (index >= WAIT_SLOTS)
		return 0;
	thread->slots[index].wait_ns += wait_ns;
	thread->slots[index].brief_ns += wait_ns < BRIEF_WAIT_NS ? wait_ns : 0;
	thread->slots[index].gil_held_ns += wait_ns * gil_waiters;
	if (thread->shares_idle)
		thread->slots[index].idle_ns += idle_clock_ns - thread->idle_clock_at_block;
	return 0;
}

/* Starts the wait of a thread that was off the CPU before we came, and may never switch. */
__noinline int wait_adopt(struct thread *thread, __u64 thread_pointer)
{
	if (!thread)
		return 0;
	struct event event;
	event_init(&event, EVENT_FOUND_BLOCKED, thread);
	event.wait.thread_pointer = thread_pointer;
	thread->slot = 0;
	thread->next_slot = 1;
	thread->gil_role = 0;
	thread->slots[0].walked_at_ns = event.time_ns;
	if (ring_send(&event, sizeof(event), URGENCY_SAMPLE)) {
		count_loss(LOST_WAITS);
		thread->slot = WAIT_SLOTS;
	}
	if (idle_sharers == 0)
		last_stop_ns = event.time_ns;
	start_waiting(thread, event.time_ns, true);
	if (__sync_val_compare_and_swap(&thread->state, THREAD_UNTRACKED, THREAD_WAITING) !=
	    THREAD_UNTRACKED)
		__sync_fetch_and_add(&idle_sharers, -1);
	return 0;
}

static __always_inline void send_slot(struct event *event, __u64 index,
				      const struct wait_slot *slot)
{
	event->wait.slot = index;
	event->wait.wait_ns += slot->wait_ns;
	event->wait.idle_ns += slot->idle_ns;
	event->wait.gil_held_ns = slot->gil_held_ns;
	event->wait.brief_ns = slot->brief_ns;
	if (event->wait.wait_ns &&
	    bpf_ringbuf_output(&ring, event, sizeof(*event), BPF_RB_NO_WAKEUP))
		count_loss(LOST_WAITS);
}

static long send_slot_total(__u64 index, struct thread **context)
{
	struct thread *thread = *context;
	index &= WAIT_SLOTS - 1;
	struct event event;
	event_init(&event, EVENT_WAIT_TOTAL, thread);
	send_slot(&event, index, &thread->slots[index]);
	thread->slots[index] = (struct wait_slot){ 0 };
	return 0;
}

static long send_slot_so_far(__u64 index, struct thread **context)
{
	struct thread *thread = *context;
	index &= WAIT_SLOTS - 1;
	/* Copied first: a wait that ends meanwhile is then missed for now, not counted twice. */
	struct wait_slot slot = thread->slots[index];
	struct event event;
	event_init(&event, EVENT_WAIT_SO_FAR, thread);
	if (thread->state == THREAD_WAITING && thread->slot == index &&
	    event.time_ns > thread->blocked_at_ns) {
		event.wait.wait_ns = event.time_ns - thread->blocked_at_ns;
		if (thread->shares_idle)
			event.wait.idle_ns = idle_clock_ns - thread->idle_clock_at_block +
					     (running_threads ? 0 : idle_share(event.time_ns));
	}
	event.time_ns = slot.walked_at_ns;
	send_slot(&event, index, &slot);
	return 0;
}

/* Sends what the thread has waited until now, and changes nothing. */
__noinline int wait_peek(struct thread *thread)
{
	if (!thread)
		return 0;
	struct thread *context = thread;
	bpf_loop(WAIT_SLOTS, send_slot_so_far, &context, 0);
	return 0;
}

/* Ends any wait, sends all totals and stops tracking the thread. */
__noinline int wait_close(struct thread *thread, __u32 next_state)
{
	if (!thread)
		return 0;
	if (thread->state != THREAD_UNTRACKED) {
		__u64 now_ns = bpf_ktime_get_ns();
		wait_end(thread, now_ns);
		thread->state = next_state;
		stop_running(now_ns);
		struct thread *context = thread;
		bpf_loop(WAIT_SLOTS, send_slot_total, &context, 0);
	}
	thread->state = next_state;
	return 0;
}

/* Returns the slot that has this signature, or else the one to give out next. */
__noinline __u32 wait_find_slot(struct thread *thread, __u64 signature)
{
	if (!thread)
		return 0;
	for (__u64 i = 0; i < WAIT_SLOTS; i++)
		if (thread->slots[i].signature == signature)
			return i;
	return thread->next_slot++;
}

static __always_inline void choose_slot(struct thread *thread, struct walk *walk, bool runnable)
{
	__u32 zero = 0;
	__u64 *paid_until_ns = bpf_map_lookup_elem(&walks_paid_until, &zero);
	if (!paid_until_ns)
		return;
	__u64 now_ns = walk->event.time_ns;
	struct pt_regs *user = (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
	long call = SYSCALL_NUMBER(user);
	__u64 first_argument = SYSCALL_ARG1(user);
	thread->gil_role = stack_gil_role(walk, call == NR_FUTEX ? first_argument : 0);
	struct process_state *state =
		thread->gil_role == FLAG_WAITS_FOR_GIL ? state_of(thread) : NULL;
	if (state)
		__sync_fetch_and_add(&state->gil_waiters, 1);

	__u16 cause = (thread->gil_role & FLAG_WAITS_FOR_GIL) | (runnable ? FLAG_PREEMPTED : 0);
	__u64 signature = stack_signature(walk) ^ cause;
	__u32 index = wait_find_slot(thread, signature) & (WAIT_SLOTS - 1);
	struct wait_slot *slot = &thread->slots[index];

	if (slot->signature == signature && *paid_until_ns > now_ns + WALK_BURST_NS &&
	    now_ns - slot->walked_at_ns < SLOT_FRESH_NS) {
		reused_wait_stacks++;
		thread->slot = index;
		return;
	}

	stack_walk(walk);
	walk->event.flags |= cause;
	/* A native library may be waiting for worker threads, whose time then belongs to this line.
	 */
	if (thread->gil_role != FLAG_WAITS_FOR_GIL && walk->event.depth &&
	    (call == NR_FUTEX || runnable))
		stack_add_native(walk);
	walk->event.wait.system_call = call;
	walk->event.wait.slot = index;
	walk->event.wait.wait_ns = slot->wait_ns;
	walk->event.wait.idle_ns = slot->idle_ns;
	walk->event.wait.gil_held_ns = slot->gil_held_ns;
	walk->event.wait.brief_ns = slot->brief_ns;
	if (walk_send(walk, URGENCY_SAMPLE) == 0) {
		*slot = (struct wait_slot){ .signature = signature, .walked_at_ns = now_ns };
		thread->slot = index;
	}
	if (*paid_until_ns < now_ns)
		*paid_until_ns = now_ns;
	if (*paid_until_ns < now_ns + 2 * WALK_BURST_NS)
		*paid_until_ns += (bpf_ktime_get_ns() - now_ns) * WALK_COST_FACTOR;
}

__noinline int wait_begin(struct thread *thread, int runnable)
{
	struct process_config *config = thread ? config_of(thread) : NULL;
	if (!config)
		return 0;
	struct walk *walk = walk_claim(EVENT_BLOCKED, thread, config);
	__u64 now_ns = walk ? walk->event.time_ns : bpf_ktime_get_ns();
	if (thread->state != THREAD_RUNNING)
		wait_end(thread, now_ns);

	bool runs_python = false;
	thread->gil_role = 0;
	thread->slot = WAIT_SLOTS;
	if (walk) {
		stack_find_top(walk, thread);
		runs_python = walk->frame != 0;
		choose_slot(thread, walk, runnable);
		walk_release(walk);
	}
	if (thread->slot == WAIT_SLOTS)
		count_loss(LOST_WAITS);
	start_waiting(thread, now_ns, runs_python);
	thread->state = THREAD_WAITING;
	stop_running(now_ns);
	return 0;
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	if (switches_are_off)
		return 0;
	__u64 start_ns = meter_start(HOOK_SWITCHES);
	/* In this order a hand-over between two profiled threads counts as no idle time. */
	struct thread *next = thread_of((struct task_struct *)arguments[2]);
	if (next && (next->state != THREAD_UNTRACKED || config_of(next)))
		wait_end(next, bpf_ktime_get_ns());

	/* The outgoing task is still current, so its memory can be read. */
	struct thread *previous = thread_of((struct task_struct *)arguments[1]);
	bool preempted = arguments[0];
	__u32 task_state = arguments[3];
	if (previous)
		wait_begin(previous, preempted || task_state == TASK_RUNNING);
	meter_stop(HOOK_SWITCHES, start_ns);
	return 0;
}
