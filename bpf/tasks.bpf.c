/* Which tasks are profiled: adoption, fork, exec and exit. */
#include "common.h"

/* The request for the next run of the task iterator. */
__u32 sweep_kind;
__u32 sweep_pid;
__u32 sweep_process;
__u32 sweep_adopted;

bool no_children;

/* An agent is told of each new program, and follows none beyond an exec until it adopts it. */
bool reports_programs;
bool only_in_cgroup;
__u64 own_namespace;

struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} watched_cgroup SEC(".maps");

/* Rises at each step by which a CPU comes or goes. */
__u64 cpu_changes;

__u32 last_process;
/* User space knows tasks by their numbers in its own PID namespace, which is this deep. */
__u32 namespace_level;

static __always_inline struct upid *id_at_our_level(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	return (void *)pid + bpf_core_field_offset(pid->numbers) +
	       (__u64)namespace_level * bpf_core_type_size(struct upid);
}

static __always_inline __u32 visible_id(struct task_struct *task)
{
	struct upid *id = id_at_our_level(task);
	return BPF_CORE_READ(id, nr);
}

static __always_inline __u64 namespace_at_our_level(struct task_struct *task)
{
	struct upid *id = id_at_our_level(task);
	return task->thread_pid->level < namespace_level ? 0 : (__u64)BPF_CORE_READ(id, ns);
}

/* The field's width differs between kernels. */
static __always_inline bool is_on_cpu(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

/* Returns the new process's id, or 0 if there is no room for it. */
static __always_inline __u32 process_begin(struct task_struct *task)
{
	__u32 process = __sync_fetch_and_add(&last_process, 1) + 1;
	struct mm_struct *mm = task->mm;
	struct process_state state = { .brk = mm->brk, .resident_pages = resident_pages(mm) };
	if (bpf_map_update_elem(&process_states, &process, &state, BPF_ANY) == 0)
		return process;
	count_loss(LOST_TASKS);
	return 0;
}

static __always_inline struct thread *thread_begin(struct task_struct *task, __u32 process)
{
	struct thread *thread =
		bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!thread) {
		count_loss(LOST_TASKS);
		return NULL;
	}
	thread->tid = visible_id(task);
	thread->process = process;
	return thread;
}

static __always_inline void send_name(enum event_kind kind, const struct thread *thread,
				      struct task_struct *task)
{
	struct event event;
	event_init(&event, kind, thread);
	bpf_core_read(event.thread.name, sizeof(event.thread.name), &task->comm);
	if (bpf_ringbuf_output(&ring, &event, sizeof(event), BPF_RB_NO_WAKEUP))
		count_loss(LOST_TASKS);
}

static __always_inline void thread_end(struct thread *thread, struct task_struct *task)
{
	wait_close(thread, THREAD_ENDED);
	send_name(EVENT_THREAD_END, thread, task);
}

static __always_inline void announce(enum event_kind kind, const struct thread *thread,
				     __u32 process, __u32 previous)
{
	struct event event;
	event_init(&event, kind, thread);
	event.process = process;
	event.birth.pid = thread->tid;
	event.birth.previous = previous;
	if (ring_send(&event, sizeof(event), URGENCY_LIFECYCLE))
		count_loss(LOST_TASKS);
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
	struct task_struct *parent_task = (struct task_struct *)arguments[0];
	struct task_struct *child_task = (struct task_struct *)arguments[1];
	struct thread *parent = followed_thread(parent_task);
	if (!parent)
		return 0;
	if (child_task->tgid == parent_task->tgid) {
		thread_begin(child_task, parent->process);
		return 0;
	}

	/* A wrapper's children are followed in any case, since one of them will be the program. */
	struct process_config *inherited = config_of(parent);
	__u32 process = no_children && inherited ? 0 : process_begin(child_task);
	struct thread *child = process ? thread_begin(child_task, process) : NULL;
	if (!child) {
		/* It has a copy of its parent's breakpoints, which user space must take away. */
		if (inherited && child_task->mm != parent_task->mm)
			announce(EVENT_FORK, parent, 0, parent->process);
		return 0;
	}
	/* Copied here, so that the child is profiled from its first instruction. */
	if (inherited) {
		struct process_config config = *inherited;
		config.alloc_window = 0;
		config.copy_window = 0;
		config.gc_window = 0;
		bpf_map_update_elem(&process_configs, &process, &config, BPF_ANY);
	}
	announce(EVENT_FORK, child, process, parent->process);
	return 0;
}

static __always_inline void report_program(struct task_struct *task)
{
	if (namespace_at_our_level(task) != own_namespace ||
	    (only_in_cgroup && bpf_current_task_under_cgroup(&watched_cgroup, 0) != 1))
		return;
	struct event event = { .kind = EVENT_NEW_PROGRAM, .time_ns = bpf_ktime_get_ns() };
	event.birth.pid = visible_id(task);
	/* If it is lost, the agent's next scan finds the process. */
	ring_send(&event, sizeof(event), URGENCY_PROBE);
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	struct thread *thread = followed_thread(task);
	if (reports_programs)
		report_program(task);
	if (!thread)
		return 0;
	__u32 previous = thread->process;
	thread_end(thread, task);
	if (reports_programs) {
		announce(EVENT_EXEC, thread, 0, previous);
		bpf_task_storage_delete(&threads, task);
		return 0;
	}

	thread->process = process_begin(task);
	thread->tid = visible_id(task);
	thread->tstate = 0;
	thread->failed_searches = 0;
	thread->call.window = 0;
	thread->gc_window = 0;
	thread->state = THREAD_UNTRACKED;
	announce(EVENT_EXEC, thread, thread->process, previous);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_task_exit(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	struct thread *thread = followed_thread(task);
	if (!thread)
		return 0;
	thread_end(thread, task);
	if (task->signal->live.counter)
		return 0;
	struct event event;
	event_init(&event, EVENT_EXIT, thread);
	event.exit.status = task->exit_code;
	event.exit.is_oom_victim = BPF_CORE_READ(task, signal, oom_mm) != NULL;
	if (ring_send(&event, sizeof(event), URGENCY_LIFECYCLE))
		count_loss(LOST_TASKS);
	return 0;
}

SEC("raw_tp/cpuhp_exit")
int on_cpu_change(void *context)
{
	__sync_fetch_and_add(&cpu_changes, 1);
	return 0;
}

static __always_inline void adopt(struct task_struct *task)
{
	namespace_level = bpf_get_current_task_btf()->thread_pid->level;
	own_namespace = namespace_at_our_level(bpf_get_current_task_btf());
	if (!task->mm || (task->flags & PF_EXITING) ||
	    (sweep_pid && visible_id(task->group_leader) != sweep_pid))
		return;

	struct thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);
	if (thread && !sweep_process)
		sweep_process = thread->process;
	if (!thread) {
		if (!sweep_pid)
			return;
		if (!sweep_process)
			sweep_process = process_begin(task);
		thread = sweep_process ? thread_begin(task, sweep_process) : NULL;
		if (!thread)
			return;
		sweep_adopted++;
	}
	if (paused || switches_are_off || thread->state != THREAD_UNTRACKED || !config_of(thread))
		return;
	if (!is_on_cpu(task))
		wait_adopt(thread, THREAD_POINTER(task));
	if (is_on_cpu(task))
		wait_end(thread, bpf_ktime_get_ns());
}

static __always_inline void catch_up(struct thread *thread, struct mm_struct *mm)
{
	thread->faults = 0;
	struct process_state *state = state_of(thread);
	if (state && mm)
		*state = (struct process_state){ .brk = mm->brk,
						 .resident_pages = resident_pages(mm) };
}

static __always_inline void rebase(const struct thread *thread, struct mm_struct *mm)
{
	struct process_state *state = state_of(thread);
	if (state && mm)
		state->resident_pages = resident_pages(mm);
}

SEC("iter/task")
int sweep_tasks(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	if (!task)
		return 0;
	if (sweep_kind == SWEEP_ADOPT) {
		adopt(task);
		return 0;
	}
	struct thread *thread = followed_thread(task);
	if (!thread)
		return 0;
	if (sweep_kind == SWEEP_FINISH) {
		thread_end(thread, task);
	} else if (sweep_kind == SWEEP_RELEASE) {
		if (thread->process != sweep_process)
			return 0;
		thread_end(thread, task);
		bpf_task_storage_delete(&threads, task);
	} else if (sweep_kind == SWEEP_CATCH_UP) {
		catch_up(thread, task->mm);
	} else if (sweep_kind == SWEEP_REBASE) {
		rebase(thread, task->mm);
	} else if (sweep_kind == SWEEP_PAUSE) {
		wait_close(thread, THREAD_UNTRACKED);
	} else {
		wait_peek(thread);
		send_name(EVENT_THREAD_NAME, thread, task);
	}
	return 0;
}
