#include "dump/threads.h"

#include "cpython/locks.h"
#include "cpython/threading.h"
#include "target/thread_stats.h"

/* A thread may run while it is read. */
#define READ_TRIES 4
#define PAUSE_AFTER_TORN_READ_US 200

/* What unwinding takes. */
struct natives {
	struct native_process *process;
	GArray *mappings;
};

static void read_stack(struct look *look, struct dump_thread *thread, uint64_t tstate)
{
	struct walk *walk = &look->remote->walk;
	uint64_t addresses[MAX_FRAMES];
	walk->tstate = tstate;
	const struct event *event =
		remote_walk_thread_addresses(look->remote, thread->pthread, addresses);
	thread->stack.end = event->flags & FLAG_UNREADABLE  ? STACK_UNREADABLE
			    : event->flags & FLAG_TRUNCATED ? STACK_TOO_DEEP
							    : STACK_COMPLETE;
	uint64_t interp = event->depth
				  ? walk->own_interp
				  : object_word(&look->reader, tstate + walk->py.tstate_interp);
	thread->gil_address = gil_address(&look->reader, interp);
	bool has_timeout = false;
	uint64_t futex = thread_state_futex(&thread->state, &has_timeout);
	if (futex && futex - thread->gil_address < walk->py.gil_bytes)
		thread->gil = GIL_WANTS;
	else if (event->flags & FLAG_HOLDS_GIL && gil_is_locked(&look->reader, thread->gil_address))
		thread->gil = GIL_HOLDS;

	for (unsigned i = 0; i < event->depth; i++) {
		if (!look_add_frame(look, &thread->stack, walk->frames[i], addresses[i])) {
			thread->stack.end = STACK_UNREADABLE;
			break;
		}
	}
}

/* The kernel gives only sp and ip. A frame that needs another register ends the list early. */
static void unwind(struct look *look, const struct natives *natives, struct dump_thread *thread,
		   const void *copy, size_t size)
{
	struct native_stack stack;
	struct native_registers registers = { .ip = thread->state.ip, .sp = thread->state.sp };
	native_unwind(natives->process, registers, copy, size, &stack);
	thread->c_frames = g_array_new(FALSE, FALSE, sizeof(struct dump_c_frame));
	thread->c_frames_are_complete = stack.complete;
	for (unsigned i = 0; i < stack.depth; i++) {
		struct dump_c_frame frame = { dump_keep(look->process, stack.frames[i]->name),
					      dump_keep(look->process, stack.frames[i]->library) };
		g_array_append_val(thread->c_frames, frame);
	}
}

/* Returns how much it copied. It keeps within the stack's own mapping. */
static size_t copy_c_stack(const struct look *look, const struct natives *natives, uint64_t sp,
			   void *copy)
{
	const struct mapping *mapping = spans_find(natives->mappings, sp);
	size_t size = mapping ? MIN(mapping->span.end - sp, C_STACK_BYTES) : 0;
	return memory_read(look->reader.memory_fd, sp, copy, size) ? size : 0;
}

/* Returns false if the thread has gone. */
static bool read_thread(struct look *look, const struct natives *natives,
			struct dump_thread *thread, uint64_t tstate)
{
	pid_t pid = look->process->pid;
	uint8_t copy[C_STACK_BYTES];
	size_t copied = 0;
	for (int tries = 0; tries < READ_TRIES && !thread->was_still; tries++) {
		if (!thread_state_read(pid, thread->tid, &thread->state))
			return false;
		g_array_set_size(thread->stack.frames, 0);
		thread->gil = GIL_NEITHER;
		if (thread->pthread)
			read_stack(look, thread, tstate);
		if (natives->process && thread->state.is_blocked)
			copied = copy_c_stack(look, natives, thread->state.sp, copy);
		thread->was_still = thread_state_holds(pid, thread->tid, &thread->state);
		/* One that is on a CPU will not hold still, so any whole stack will do. */
		if (!thread->state.is_blocked && thread->stack.end != STACK_UNREADABLE)
			break;
		if (!thread->was_still)
			g_usleep(PAUSE_AFTER_TORN_READ_US);
	}
	if (natives->process && thread->was_still)
		unwind(look, natives, thread, copy, copied);
	if (!thread->state.is_blocked && thread->state.letter != 'R')
		dump_note(look->process, "The kernel does not show what threads are blocked in, so "
					 "waits, deadlocks and C frames cannot be seen.");
	return true;
}

static void name_threads(struct look *look)
{
	const struct object_reader *reader = &look->reader;
	g_autoptr(GHashTable) objects =
		threading_threads(reader, object_imported_module(reader, THREADING_MODULE));
	for (guint i = 0; i < look->process->threads->len && !look_is_spent(look); i++) {
		struct dump_thread *thread = look->process->threads->pdata[i];
		thread->object = GPOINTER_TO_SIZE(
			g_hash_table_lookup(objects, GSIZE_TO_POINTER(thread->pthread)));
		if (!thread->object)
			continue;
		g_autofree char *name = threading_name(reader, thread->object);
		thread->name = dump_keep(look->process, name);
		uint64_t number = 0;
		bool negative = false;
		thread->is_daemon =
			object_int(reader, object_attribute(reader, thread->object, "_daemonic"),
				   &number, &negative) &&
			number;
	}
}

/* Threads are read in turn, and the GIL may pass from one to the next meanwhile. */
static void keep_last_gil_holders(const GPtrArray *threads)
{
	g_autoptr(GHashTable) held = g_hash_table_new(NULL, NULL);
	for (guint i = threads->len; i-- > 0;) {
		struct dump_thread *thread = threads->pdata[i];
		if (thread->gil == GIL_HOLDS &&
		    !g_hash_table_add(held, GSIZE_TO_POINTER(thread->gil_address)))
			thread->gil = GIL_NEITHER;
	}
}

void threads_read(struct look *look)
{
	struct dump_process *process = look->process;
	struct natives natives = { 0 };
	if (look->options->native) {
		struct filesystem *filesystem = filesystem_of(process->pid);
		natives.process = runtime_native_process(look->finder, look->runtime, process->pid,
							 filesystem);
		natives.mappings = proc_mappings(process->pid);
		filesystem_unref(filesystem);
	}
	g_autoptr(GArray) tids = process_threads(process->pid);
	g_autoptr(GHashTable) known =
		remote_walk_python_threads(look->remote, &look->runtime->libc);
	for (guint i = 0; i < tids->len; i++) {
		if (look_is_spent(look)) {
			process->unread_threads = tids->len - i;
			break;
		}
		struct dump_thread *thread =
			dump_add_thread(process, g_array_index(tids, pid_t, i));
		const struct python_thread *python = g_hash_table_lookup(
			known, GINT_TO_POINTER(thread_inner_id(process->pid, thread->tid)));
		thread->pthread = python ? python->pthread : 0;
		if (!read_thread(look, &natives, thread, python ? python->tstate : 0))
			g_ptr_array_remove_index(process->threads, process->threads->len - 1);
	}
	keep_last_gil_holders(process->threads);
	name_threads(look);
	native_process_destroy(natives.process);
	g_clear_pointer(&natives.mappings, g_array_unref);
}
