/* State and helpers that the BPF programs share. User space sees none of this but the maps. */
#ifndef SCALENE_BPF_COMMON_H
#define SCALENE_BPF_COMMON_H

#include <stdbool.h>
#include <stddef.h>

#include <linux/bpf.h>

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "walk_state.h"

/* One for each context that can interrupt or preempt another on the same CPU. */
#define WALKS_PER_CPU 4

enum thread_state {
	THREAD_UNTRACKED, /* no interpreter is known yet, or the thread has not run since */
	THREAD_RUNNING,
	THREAD_WAITING,
	THREAD_ENDED,
};

/* Time spent waiting under one stack, which user space remembers by the slot's number. */
struct wait_slot {
	__u64 signature;
	__u64 walked_at_ns;
	__u64 wait_ns;
	__u64 idle_ns;
	__u64 gil_held_ns;
	__u64 brief_ns;
};

/* An allocator call that has been entered and has not returned. */
struct allocator_call {
	__u64 sp;
	__u64 size;
	__u64 pointer;
	__u32 kind;
	__u32 window;
};

/* The last page fault, if it was on a page that stands for PAGES_PER_SAMPLE. */
struct sampled_fault {
	__u64 address; /* otherwise 0 */
	__u64 ip;
	bool is_write_to_present;
};

struct thread {
	__u32 process;
	__u32 tid;
	__u32 state;
	__u32 shares_idle;
	__u32 slot; /* WAIT_SLOTS when the current wait could not be recorded */
	__u32 next_slot;
	__u64 blocked_at_ns;
	__u64 idle_clock_at_block;
	__u64 tstate;
	__u64 failed_searches;
	__u64 next_search_ns;
	__u64 probed_return_ip;
	__s64 resident_pages; /* of its process, when it last looked */
	__u64 fault_address;  /* of the page fault that it is in */
	__u32 gil_role;       /* in the current wait: FLAG_WAITS_FOR_GIL, FLAG_HOLDS_GIL or 0 */
	__u32 gc_window;      /* in which the running collection began, or 0 */
	__u64 waited_ns;      /* in all */
	__u64 gc_started_ns;
	__u64 waited_before_gc_ns;
	struct event mapping_call; /* being reported. Linux 6.1 has no stack left for it */
	struct allocator_call call;
	struct sampled_fault sampled_fault;
	struct known_area {
		__u64 start, end;
		bool reserved;
	} last_area;                  /* that was looked up */
	struct known_area last_stack; /* that it mapped, for a thread that it starts */
	__u64 mappings_paid_until_ns;
	__u64 last_call; /* a hash of the mapping call that the tracepoint last reported */
	__u64 faults;    /* the kernel's count, as far as it has been told of; or 0 */
	struct mapping_slot {
		__u64 signature, walked_at_ns;
	} mapping_slots[MAPPING_SLOTS];
	struct wait_slot slots[WAIT_SLOTS];
};

struct process_state {
	__u64 brk;
	__s64 resident_pages;
	__u64 unreported_pages;
	__u64 reports_paid_until_ns;
	__s64 gil_waiters;
};

/* A task is profiled if and only if it has an entry here. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} threads __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_PROCESSES);
	__type(key, __u32);
	__type(value, struct process_config);
} process_configs __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_PROCESSES);
	__type(key, __u32);
	__type(value, struct process_state);
} process_states __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, WALKS_PER_CPU);
	__type(key, __u32);
	__type(value, struct walk);
} walks __weak SEC(".maps");

/* User space sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring __weak SEC(".maps");

/* Defined in stack.bpf.c. */
extern bool paused;
/* While its hook is over budget. */
extern bool switches_are_off, faults_are_off;
extern __u64 losses[KERNEL_LOSSES];
extern __u32 page_shift;
extern __u64 ring_bytes;
/* While user space sleeps long, it is woken when the ring holds this much. Otherwise 0. */
extern __u64 wake_at_bytes;
/* When the guard took the probes away, until user space has closed their windows. Otherwise 0. */
extern __s64 probes_dropped_ns;

/* Where one has no result to give it returns 0: Linux 6.1's verifier takes no void function. */
int stack_find_top(struct walk *walk, struct thread *thread);
int stack_walk(struct walk *walk);
__u64 stack_signature(struct walk *walk);
int stack_read_collector(struct walk *walk);
int stack_gil_role(struct walk *walk, __u64 futex);
int stack_add_native(struct walk *walk);
int wait_end(struct thread *thread, __u64 now_ns);
int wait_adopt(struct thread *thread, __u64 thread_pointer);
int wait_close(struct thread *thread, __u32 next_state);
int wait_peek(struct thread *thread);

/* A token bucket as one number: allows an event every `pause_ns`, or so many at once as fill
 * `burst_ns`. */
static __always_inline bool rate_allows(__u64 *paid_until_ns, __u64 now_ns, __u64 pause_ns,
					__u64 burst_ns)
{
	__u64 from_ns = *paid_until_ns > now_ns ? *paid_until_ns : now_ns;
	if (from_ns > now_ns + burst_ns)
		return false;
	*paid_until_ns = from_ns + pause_ns;
	return true;
}

static __always_inline void count_loss(enum kernel_loss cause)
{
	__sync_fetch_and_add(&losses[cause], 1);
}

/* Tasks are followed through forks and execs even while nothing is measured. */
static __always_inline struct thread *followed_thread(struct task_struct *task)
{
	struct thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);
	return thread && thread->process && thread->state != THREAD_ENDED ? thread : NULL;
}

static __always_inline struct thread *thread_of(struct task_struct *task)
{
	return paused ? NULL : followed_thread(task);
}

static __always_inline struct process_config *config_of(const struct thread *thread)
{
	__u32 process = thread->process;
	return bpf_map_lookup_elem(&process_configs, &process);
}

static __always_inline struct process_state *state_of(const struct thread *thread)
{
	__u32 process = thread->process;
	return bpf_map_lookup_elem(&process_states, &process);
}

/* How many eighths of the ring may be full. A flood of one kind must not crowd out the next. */
enum urgency {
	URGENCY_C_STACK = 5,
	URGENCY_PROBE = 6,
	URGENCY_SAMPLE = 7,
	URGENCY_LIFECYCLE = 8,
};

static __always_inline bool ring_has_room(__u64 used_bytes, enum urgency urgency)
{
	return used_bytes <= ring_bytes / 8 * urgency;
}

/* Returns 0 on success. User space polls, so few events pay for a wake-up. */
static __always_inline long ring_send(void *record, __u64 size, enum urgency urgency)
{
	if (urgency == URGENCY_LIFECYCLE)
		return bpf_ringbuf_output(&ring, record, size, BPF_RB_FORCE_WAKEUP);
	__u64 used_bytes = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
	if (!ring_has_room(used_bytes, urgency))
		return -1;
	__u64 wake_up = BPF_RB_NO_WAKEUP;
	if (wake_at_bytes && used_bytes >= wake_at_bytes) {
		wake_at_bytes = 0;
		wake_up = BPF_RB_FORCE_WAKEUP;
	}
	return bpf_ringbuf_output(&ring, record, size, wake_up);
}

static __always_inline void event_init(struct event *event, enum event_kind kind,
				       const struct thread *thread)
{
	__builtin_memset(event, 0, sizeof(*event));
	event->kind = kind;
	event->process = thread->process;
	event->tid = thread->tid;
	event->time_ns = bpf_ktime_get_ns();
}

/* Claims working memory for an event of the current thread. Pair it with walk_release(). */
static __always_inline struct walk *walk_claim(enum event_kind kind, const struct thread *thread,
					       const struct process_config *config)
{
	struct walk *walk = NULL;
	for (__u64 i = 0; i < WALKS_PER_CPU && !walk; i++) {
		__u32 key = i;
		walk = bpf_map_lookup_elem(&walks, &key);
		if (walk && __sync_lock_test_and_set(&walk->in_use, 1))
			walk = NULL;
	}
	if (!walk)
		return NULL;
	walk->py = config->layout;
	walk->salt = (__u64)config->code_salt << 32 | thread->process;
	walk->thread_pointer = THREAD_POINTER(bpf_get_current_task_btf());
	event_init(&walk->event, kind, thread);
	return walk;
}

static __always_inline void walk_release(struct walk *walk)
{
	__asm__ volatile("" ::: "memory");
	walk->in_use = 0;
}

/* Sends the event with its frames. Returns 0 on success. */
static __always_inline long walk_send(struct walk *walk, enum urgency urgency)
{
	__u64 words = walk->event.depth;
	if (walk->event.flags & FLAG_NATIVE_STACK)
		words += NATIVE_STACK_WORDS;
	/* In C, the compiler may check one copy and use another, whose bounds 6.1 does not know. */
	__asm__ volatile("if %0 <= %1 goto +1; %0 = %1"
			 : "+r"(words)
			 : "i"(MAX_FRAMES + NATIVE_STACK_WORDS));
	return ring_send(&walk->event, sizeof(walk->event) + 8 * words, urgency);
}

/* Adds the current stack to the event, sends it and releases the walk. */
static __always_inline void walk_finish(struct walk *walk, struct thread *thread,
					enum urgency urgency, enum kernel_loss cause)
{
	stack_find_top(walk, thread);
	stack_walk(walk);
	if (walk_send(walk, urgency))
		count_loss(cause);
	walk_release(walk);
}

/* What the interpreter frees while it shuts down says nothing about the program. */
static __always_inline bool is_finalizing(const struct process_config *config)
{
	__u64 finalizing = 0;
	bpf_probe_read_user(&finalizing, sizeof(finalizing),
			    (void *)(config->layout.runtime + config->layout.runtime_finalizing));
	return finalizing != 0;
}

static __always_inline bool in_probed_allocator(const struct thread *thread,
						const struct process_config *config)
{
	return config->alloc_window && thread->call.window == config->alloc_window &&
	       !probes_dropped_ns;
}

struct page_counts {
	__s64 anonymous, others;
};

static __always_inline struct page_counts count_pages(struct mm_struct *mm)
{
	if (bpf_core_type_exists(struct mm_rss_stat)) {
		/* Linux 6.1 cannot load straight from an array of a typedef. */
		struct mm_rss_stat pages = { 0 };
		bpf_core_read(&pages, sizeof(pages),
			      &((struct mm_struct___atomic_rss *)mm)->rss_stat);
		return (struct page_counts){ pages.count[MM_ANONPAGES],
					     pages.count[MM_FILEPAGES] +
						     pages.count[MM_SHMEMPAGES] };
	}
	return (struct page_counts){ mm->rss_stat[MM_ANONPAGES].count,
				     mm->rss_stat[MM_FILEPAGES].count +
					     mm->rss_stat[MM_SHMEMPAGES].count };
}

static __always_inline __s64 resident_pages(struct mm_struct *mm)
{
	struct page_counts pages = count_pages(mm);
	return pages.anonymous + pages.others;
}

#endif
