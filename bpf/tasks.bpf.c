/* Which tasks are profiled: adoption, fork, exec and exit. */
#include "common.h"

/* The request for the next run of the task iterator. */
__u32 sweep_kind;
__u32 sweep_pid;
__u32 sweep_image;
__u32 sweep_adopted;

bool no_children;

__u32 last_image;
/* User space knows tasks by their numbers in its own PID namespace, which is this deep. */
__u32 namespace_level;

static __always_inline __u32 visible_id(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *id = (void *)pid + bpf_core_field_offset(pid->numbers) +
			  (__u64)namespace_level * bpf_core_type_size(struct upid);
	return BPF_CORE_READ(id, nr);
}

/* The field's width differs between kernels. */
static __always_inline bool is_on_cpu(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

/* Returns the new image's id, or 0 if there is no room for it. */
static __always_inline __u32 image_begin(struct task_struct *task)
{
	__u32 image = __sync_fetch_and_add(&last_image, 1) + 1;
	struct mm_struct *mm = task->mm;
	struct image_state state = { .brk = mm->brk, .resident_pages = resident_pages(mm) };
	if (bpf_map_update_elem(&image_states, &image, &state, BPF_ANY) == 0)
		return image;
	count_loss(LOST_TASKS);
	return 0;
}

static __always_inline struct thread *thread_begin(struct task_struct *task, __u32 image)
{
	struct thread *thread =
		bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!thread) {
		count_loss(LOST_TASKS);
		return NULL;
	}
	thread->tid = visible_id(task);
	thread->image = image;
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
	wait_close(thread);
	send_name(EVENT_THREAD_END, thread, task);
}

static __always_inline void announce(enum event_kind kind, const struct thread *thread, __u32 image,
				     __u32 previous_image)
{
	struct event event;
	event_init(&event, kind, thread);
	event.image = image;
	event.process.pid = thread->tid;
	event.process.previous_image = previous_image;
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
		thread_begin(child_task, parent->image);
		return 0;
	}

	/* A wrapper's children are followed in any case, since one of them will be the program. */
	struct image_config *inherited = config_of(parent);
	__u32 image = no_children && inherited ? 0 : image_begin(child_task);
	struct thread *child = image ? thread_begin(child_task, image) : NULL;
	if (!child) {
		/* It has a copy of its parent's breakpoints, which user space must take away. */
		if (inherited && child_task->mm != parent_task->mm)
			announce(EVENT_FORK, parent, 0, parent->image);
		return 0;
	}
	/* Copied here, so that the child is profiled from its first instruction. */
	if (inherited) {
		struct image_config config = *inherited;
		config.alloc_window = 0;
		config.copy_window = 0;
		config.gc_window = 0;
		bpf_map_update_elem(&image_configs, &image, &config, BPF_ANY);
	}
	announce(EVENT_FORK, child, image, parent->image);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	struct thread *thread = followed_thread(task);
	if (!thread)
		return 0;
	__u32 previous_image = thread->image;
	thread_end(thread, task);

	thread->image = image_begin(task);
	thread->tid = visible_id(task);
	thread->tstate = 0;
	thread->failed_searches = 0;
	thread->call.window = 0;
	thread->gc_window = 0;
	thread->state = THREAD_UNTRACKED;
	announce(EVENT_EXEC, thread, thread->image, previous_image);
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
	if (task->signal->live.counter == 0)
		announce(EVENT_EXIT, thread, thread->image, 0);
	return 0;
}

static __always_inline void adopt(struct task_struct *task)
{
	namespace_level = bpf_get_current_task_btf()->thread_pid->level;
	if (!task->mm || (task->flags & PF_EXITING) ||
	    (sweep_pid && visible_id(task->group_leader) != sweep_pid))
		return;

	struct thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);
	if (thread && !sweep_image)
		sweep_image = thread->image;
	if (!thread) {
		if (!sweep_pid)
			return;
		if (!sweep_image)
			sweep_image = image_begin(task);
		thread = sweep_image ? thread_begin(task, sweep_image) : NULL;
		if (!thread)
			return;
		sweep_adopted++;
	}
	if (paused || thread->state != THREAD_UNTRACKED || !config_of(thread))
		return;
	if (!is_on_cpu(task))
		wait_adopt(thread, THREAD_POINTER(task));
	if (is_on_cpu(task))
		wait_end(thread, bpf_ktime_get_ns());
}

static __always_inline void catch_up(const struct thread *thread, struct mm_struct *mm)
{
	struct image_state *state = state_of(thread);
	if (state && mm)
		*state = (struct image_state){ .brk = mm->brk,
					       .resident_pages = resident_pages(mm) };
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
	} else if (sweep_kind == SWEEP_CATCH_UP) {
		catch_up(thread, task->mm);
	} else if (sweep_kind == SWEEP_PAUSE) {
		wait_close(thread);
		thread->state = THREAD_UNTRACKED;
	} else {
		wait_peek(thread);
		send_name(EVENT_THREAD_NAME, thread, task);
	}
	return 0;
}
