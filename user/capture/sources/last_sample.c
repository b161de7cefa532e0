#include "capture/sources/last_sample.h"

#include "target/thread_state.h"

static const struct state_type sample_type = { sizeof(struct last_sample), NULL,
					       AT_GAP | AT_ROTATION };

static struct last_sample *sample_of(struct thread *thread)
{
	return states_get(&thread->states, &sample_type);
}

const struct last_sample *last_sample_of(struct thread *thread)
{
	return sample_of(thread);
}

/* For a thread that is running, or would be if it had a CPU. */
static bool works_in_library(const struct runtime *runtime, const struct last_sample *latest,
			     uint64_t address)
{
	if (runtime_is_foreign(runtime, address) || !latest->holds_gil)
		return true;
	/* Libraries call libm as bytecode does. The interpreter is always in and out of libc. */
	return latest->at_call && address && !runtime_is_interpreter(runtime, address) &&
	       !span_has(runtime->libc.module.code, address) && !span_has(runtime->vdso, address);
}

void last_sample_note(const struct process *process, struct thread *thread,
		      const struct event *event, struct tally *tally)
{
	struct last_sample *latest = sample_of(thread);
	latest->tally = tally;
	latest->time_ns = (int64_t)event->time_ns;
	latest->blocked = event->kind == EVENT_BLOCKED;
	latest->preempted = event->flags & FLAG_PREEMPTED;
	latest->holds_gil = event->flags & FLAG_HOLDS_GIL;
	latest->at_call = process->runtime.interpreter->version->calls_c[event->opcode];
	latest->needs_unwinding = latest->blocked && event->flags & FLAG_NATIVE_STACK;
	latest->in_library = !latest->blocked && !(event->flags & FLAG_IN_JIT_CODE) &&
			     works_in_library(&process->runtime, latest, event->tick.ip);
	/* Most programs have no workers, so the unwinding waits until one is seen. */
	if (latest->needs_unwinding) {
		latest->registers = event->user;
		memcpy(latest->native_stack, (const __u64 *)(event + 1) + event->depth,
		       sizeof(latest->native_stack));
	}
}

void last_sample_note_walk(const struct process *process, struct thread *thread,
			   const struct event *walk, struct tally *tally, bool blocked)
{
	bool at_call = process->runtime.interpreter->version->calls_c[walk->opcode];
	*sample_of(thread) = (struct last_sample){
		.tally = tally,
		.time_ns = (int64_t)walk->time_ns,
		.blocked = blocked,
		.in_library = !blocked && (at_call || !(walk->flags & FLAG_HOLDS_GIL)),
		.needs_unwinding = blocked,
		.is_walk = true,
	};
}

static bool read_blocked_stack(const struct process *process, const struct thread *thread,
			       struct last_sample *latest)
{
	struct thread_state state;
	if (!thread_state_read(process->pid, (pid_t)thread->tid, &state) || !state.is_blocked)
		return false;
	latest->registers = (struct native_registers){ .ip = state.ip, .sp = state.sp };
	SCOPED_FD int memory_fd = process_open_memory(process);
	return memory_read(memory_fd, state.sp, latest->native_stack, sizeof(latest->native_stack));
}

bool last_sample_is_in_library(const struct process *process, struct thread *thread)
{
	struct last_sample *latest = sample_of(thread);
	if (!latest->needs_unwinding)
		return latest->in_library;
	if (latest->is_walk && !read_blocked_stack(process, thread, latest))
		return false;
	const struct runtime *runtime = &process->runtime;
	uint64_t caller =
		libc_find_caller(&runtime->libc, latest->registers, latest->native_stack).address;
	/* A thread in lock.acquire() is on a futex too, but the interpreter put it there. */
	if (!caller || runtime_is_interpreter(runtime, caller))
		latest->in_library = false;
	else if (latest->preempted)
		latest->in_library = works_in_library(runtime, latest, caller);
	else
		latest->in_library = runtime_is_foreign(runtime, caller);
	latest->needs_unwinding = false;
	return latest->in_library;
}
