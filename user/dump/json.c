#include "dump/json.h"

#include <inttypes.h>

#include "profile/json/stream.h"

#define DUMP_FORMAT 1

/* Not every reader of JSON keeps all 64 bits of a number. */
static json_t *address_json(uint64_t address)
{
	return json_sprintf("0x%" PRIx64, address);
}

static json_t *tid_json(const struct dump_thread *thread)
{
	return thread ? json_integer(thread->tid) : json_null();
}

static json_t *frame_json(const struct dump_frame *frame)
{
	json_t *locals = frame->variables ? json_object() : NULL;
	for (guint i = 0; locals && i < frame->variables->len; i++) {
		const struct dump_variable *variable =
			&g_array_index(frame->variables, struct dump_variable, i);
		json_object_set_new(locals, variable->name, json_string(variable->value));
	}
	return json_pack("{ss ss sI so*}", "function", frame->function, "file", frame->file, "line",
			 (json_int_t)frame->line, "locals", locals);
}

static json_t *with_stack(json_t *object, const struct dump_stack *stack)
{
	json_t *frames = json_array();
	for (guint i = 0; i < stack->frames->len; i++)
		json_array_append_new(frames, frame_json(dump_frame_at(stack, i)));
	json_object_set_new(object, "frames", frames);
	json_object_set_new(object, "frames_complete", json_boolean(stack->end == STACK_COMPLETE));
	return object;
}

static json_t *lock_json(const struct dump_lock *lock)
{
	return json_pack("{so ss ss? so ss? sb}", "address", address_json(lock->address), "type",
			 lock->is_reentrant ? "RLock" : "Lock", "name", lock->name, "holder",
			 tid_json(lock->holder), "taken_in", lock->taken_in, "abandoned",
			 lock->is_abandoned);
}

static json_t *wait_json(const struct dump_wait *wait)
{
	static const char *const kinds[] = {
		[WAIT_LOCK] = "lock",
		[WAIT_JOIN] = "join",
		[WAIT_CONDITION] = "condition",
	};
	if (wait->kind == WAIT_UNKNOWN)
		return json_null();
	return json_pack("{ss sb so* so*}", "kind", kinds[wait->kind], "timeout", wait->has_timeout,
			 "lock", wait->lock ? lock_json(wait->lock) : NULL, "thread",
			 wait->joined ? tid_json(wait->joined) : NULL);
}

static json_t *c_frames_json(const GArray *c_frames)
{
	json_t *frames = json_array();
	for (guint i = 0; c_frames && i < c_frames->len; i++) {
		const struct dump_c_frame *frame = &g_array_index(c_frames, struct dump_c_frame, i);
		json_array_append_new(frames, json_pack("{ss ss}", "function", frame->function,
							"library", frame->library));
	}
	return frames;
}

static json_t *thread_json(const struct dump_thread *thread, bool native)
{
	static const char *const gil_roles[] = { [GIL_HOLDS] = "holds", [GIL_WANTS] = "wants" };
	json_t *held = json_array();
	for (guint i = 0; i < thread->held->len; i++)
		json_array_append_new(held, lock_json(thread->held->pdata[i]));
	g_autofree char *os_name = g_utf8_make_valid(thread->state.name, -1);
	g_autofree char *call = thread_state_call(&thread->state);
	json_t *object = json_pack("{si ss? ss sb ss ss? ss? sb so so}", "tid", thread->tid, "name",
				   thread->name, "os_name", os_name, "daemon", thread->is_daemon,
				   "state", thread_state_word(&thread->state), "syscall", call,
				   "gil", gil_roles[thread->gil], "still", thread->was_still,
				   "waits_for", wait_json(&thread->wait), "holds", held);
	if (native) {
		json_object_set_new(object, "native_frames", c_frames_json(thread->c_frames));
		json_object_set_new(object, "native_frames_complete",
				    json_boolean(thread->c_frames_are_complete));
	}
	return with_stack(object, &thread->stack);
}

static json_t *task_json(const struct dump_task *task)
{
	json_t *awaits = json_null();
	if (task->awaited_type) {
		json_t *tasks = json_array();
		for (guint i = 0; i < task->awaited_tasks->len; i++) {
			const struct dump_task *other = task->awaited_tasks->pdata[i];
			json_array_append_new(tasks, address_json(other->address));
		}
		awaits = json_pack("{ss so}", "type", task->awaited_type, "tasks", tasks);
	}
	return with_stack(json_pack("{so ss? ss so}", "address", address_json(task->address),
				    "name", task->name, "state", dump_task_state(task), "awaits",
				    awaits),
			  &task->stack);
}

static json_t *deadlocks_json(const GPtrArray *deadlocks)
{
	json_t *cycles = json_array();
	for (guint i = 0; i < deadlocks->len; i++) {
		const GPtrArray *threads = deadlocks->pdata[i];
		json_t *cycle = json_array();
		for (guint k = 0; k < threads->len; k++)
			json_array_append_new(cycle, tid_json(threads->pdata[k]));
		json_array_append_new(cycles, cycle);
	}
	return cycles;
}

static void put_process(FILE *out, const struct dump_process *process, bool native)
{
	put_members(out, "{",
		    json_pack("{si si ss so so so sI sI}", "pid", process->pid, "parent",
			      process->parent, "python", process->interpreter, "command",
			      strings_json(process->command, 0), "deadlocks",
			      deadlocks_json(process->deadlocks), "notes",
			      strings_json(process->notes, 0), "unread_threads",
			      (json_int_t)process->unread_threads, "unread_tasks",
			      (json_int_t)process->unread_tasks));
	fputs(",\"threads\":[", out);
	for (guint i = 0; i < process->threads->len; i++)
		put_json(out, separator(i), thread_json(process->threads->pdata[i], native));
	fputs("],\"tasks\":[", out);
	for (guint i = 0; i < process->tasks->len; i++)
		put_json(out, separator(i), task_json(process->tasks->pdata[i]));
	fputs("]}", out);
}

void dump_write_json(const struct dump *dump, const struct dump_options *options, FILE *out)
{
	fprintf(out, "{\"format\":%d,\"processes\":[", DUMP_FORMAT);
	for (guint i = 0; i < dump->processes->len; i++) {
		fputs(separator(i), out);
		put_process(out, dump->processes->pdata[i], options->native);
	}
	fputs("],\"errors\":[", out);
	for (guint i = 0; i < dump->failures->len; i++) {
		const struct dump_failure *failure =
			&g_array_index(dump->failures, struct dump_failure, i);
		put_json(out, separator(i),
			 json_pack("{si ss}", "pid", failure->pid, "message", failure->message));
	}
	fputs("]}\n", out);
}
