#include "dump/text.h"

#include <inttypes.h>

#define MAX_LISTED_TASKS 8

/* All text goes out through here, since nearly every line has some of the target's. */
static G_GNUC_PRINTF(2, 3) void put(FILE *out, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *safe = printable(text);
	fputs(safe, out);
}

static void put_thread_name(FILE *out, const struct dump_thread *thread)
{
	put(out, thread->name ? "%d \"%s\"" : "%d (%s)", thread->tid,
	    thread->name ? thread->name : thread->state.name);
}

static void put_lock(FILE *out, const struct dump_lock *lock)
{
	put(out, "%s ", lock->is_reentrant ? "RLock" : "Lock");
	if (lock->name)
		put(out, "%s ", lock->name);
	put(out, "(0x%" PRIx64 ")", lock->address);
}

static void put_wait(FILE *out, const struct dump_wait *wait)
{
	put(out, wait->has_timeout ? "waits, with a timeout, " : "waits ");
	if (wait->kind == WAIT_CONDITION) {
		put(out, "to be notified");
	} else if (wait->kind == WAIT_JOIN) {
		put(out, "for the end of thread ");
		put_thread_name(out, wait->joined);
	} else {
		put(out, "for ");
		put_lock(out, wait->lock);
		put(out, wait->lock->holder         ? ", held by thread "
			 : wait->lock->is_abandoned ? ", held by a thread that has gone"
						    : ", whose holder is not known");
		if (wait->lock->holder)
			put_thread_name(out, wait->lock->holder);
	}
	fputc('\n', out);
}

static void put_stack(FILE *out, const struct dump_stack *stack)
{
	if (stack->end == STACK_IS_ON_THREAD)
		fputs("    [any inner frames are on its thread's stack]\n", out);
	for (guint i = 0; i < stack->frames->len; i++) {
		const struct dump_frame *frame = dump_frame_at(stack, i);
		put(out, "    %s (%s:%" PRIu32 ")", frame->function, frame->file, frame->line);
		fputc('\n', out);
		for (guint k = 0; frame->variables && k < frame->variables->len; k++) {
			const struct dump_variable *variable =
				&g_array_index(frame->variables, struct dump_variable, k);
			put(out, "        %s = %s", variable->name, variable->value);
			fputc('\n', out);
		}
	}
	if (stack->end == STACK_TOO_DEEP)
		fputs("    [the stack is deeper than this]\n", out);
	else if (stack->end == STACK_UNREADABLE)
		fputs("    [further frames could not be read]\n", out);
}

static void put_c_frames(FILE *out, const struct dump_thread *thread)
{
	if (!thread->c_frames) {
		fputs("    [no C frames: only a blocked thread's can be read]\n", out);
		return;
	}
	for (guint i = 0; i < thread->c_frames->len; i++) {
		const struct dump_c_frame *frame =
			&g_array_index(thread->c_frames, struct dump_c_frame, i);
		g_autofree char *library = g_path_get_basename(frame->library);
		put(out, "    %s [%s]", frame->function, library);
		fputc('\n', out);
	}
	if (!thread->c_frames_are_complete)
		fputs("    [further C frames could not be read]\n", out);
}

static void put_thread(FILE *out, const struct dump_thread *thread, bool native)
{
	fputs("\nThread ", out);
	put_thread_name(out, thread);
	put(out, "%s: %s", thread->is_daemon ? ", daemon" : "", thread_state_word(&thread->state));
	g_autofree char *call = thread_state_call(&thread->state);
	if (call)
		put(out, " in %s", call);
	if (thread->gil != GIL_NEITHER)
		put(out, ", %s the GIL", thread->gil == GIL_HOLDS ? "holds" : "wants");
	fputc('\n', out);
	if (thread->wait.kind != WAIT_UNKNOWN) {
		fputs("  ", out);
		put_wait(out, &thread->wait);
	}
	for (guint i = 0; i < thread->held->len; i++) {
		const struct dump_lock *lock = thread->held->pdata[i];
		fputs("  holds ", out);
		put_lock(out, lock);
		if (lock->taken_in)
			put(out, ", taken in %s", lock->taken_in);
		fputc('\n', out);
	}
	if (native)
		put_c_frames(out, thread);
	put_stack(out, &thread->stack);
	if (!thread->stack.frames->len && thread->stack.end == STACK_COMPLETE)
		fputs("    [no Python frames]\n", out);
}

static void put_task_name(FILE *out, const struct dump_task *task)
{
	if (task->name)
		put(out, "\"%s\"", task->name);
	else
		put(out, "0x%" PRIx64, task->address);
}

static void put_task(FILE *out, const struct dump_task *task)
{
	const GPtrArray *awaited = task->awaited_tasks;
	fputs("\nTask ", out);
	put_task_name(out, task);
	put(out, ": %s", dump_task_state(task));
	if (awaited->len)
		fputs(awaited->len > 1 ? " for tasks " : " for task ", out);
	else if (task->awaited_type)
		put(out, " for %s", task->awaited_type);
	for (guint i = 0; i < MIN(awaited->len, MAX_LISTED_TASKS); i++) {
		fputs(i ? ", " : "", out);
		put_task_name(out, awaited->pdata[i]);
	}
	if (awaited->len > MAX_LISTED_TASKS)
		put(out, " and %u more", awaited->len - MAX_LISTED_TASKS);
	fputc('\n', out);
	put_stack(out, &task->stack);
}

static void put_deadlock(FILE *out, const GPtrArray *cycle)
{
	fputs("\nDeadlock:\n", out);
	for (guint i = 0; i < cycle->len; i++) {
		const struct dump_thread *thread = cycle->pdata[i];
		fputs("  thread ", out);
		put_thread_name(out, thread);
		fputc(' ', out);
		put_wait(out, &thread->wait);
	}
}

static void put_process(FILE *out, const struct dump_process *process, bool native)
{
	put(out, "Process %d, %s:", process->pid, process->interpreter);
	for (guint i = 0; i < process->command->len; i++)
		put(out, " %s", (char *)process->command->pdata[i]);
	fputc('\n', out);
	for (guint i = 0; i < process->notes->len; i++) {
		put(out, "Note: %s", (char *)process->notes->pdata[i]);
		fputc('\n', out);
	}
	if (process->unread_threads)
		fprintf(out, "Threads that could not be read: %u\n", process->unread_threads);
	if (process->unread_tasks)
		fprintf(out, "Tasks that could not be read: %u\n", process->unread_tasks);
	for (guint i = 0; i < process->deadlocks->len; i++)
		put_deadlock(out, process->deadlocks->pdata[i]);
	for (guint i = 0; i < process->threads->len; i++)
		put_thread(out, process->threads->pdata[i], native);
	for (guint i = 0; i < process->tasks->len; i++)
		put_task(out, process->tasks->pdata[i]);
}

void dump_write_text(const struct dump *dump, const struct dump_options *options, FILE *out)
{
	for (guint i = 0; i < dump->processes->len; i++) {
		fputs(i ? "\n" : "", out);
		put_process(out, dump->processes->pdata[i], options->native);
	}
}
