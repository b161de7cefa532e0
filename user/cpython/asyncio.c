#include "cpython/asyncio.h"

#include <inttypes.h>

#define FIRST_WITH_TASK_LISTS 14
#define PAGE_BYTES 4096
/* A task's structure is in no header. Its coroutine comes after the fields of a future. */
#define FIRST_CORO_OFFSET 96
#define LAST_CORO_OFFSET 192

/* The words of the section .AsyncioDebug. */
enum {
	DEBUG_TASK_NODE = 6,
	DEBUG_INTERPRETER_LIST = 8,
	DEBUG_THREAD_LIST = 12,
	DEBUG_WORDS
};

static bool locate_lists(struct asyncio *asyncio, struct runtime_finder *finder, pid_t pid)
{
	uint64_t words[DEBUG_WORDS];
	if (!runtime_read_section(finder, pid, "_asyncio", ".AsyncioDebug", words, sizeof(words)))
		return false;
	asyncio->lists.node = words[DEBUG_TASK_NODE];
	asyncio->lists.in_interpreter = words[DEBUG_INTERPRETER_LIST];
	asyncio->lists.in_thread = words[DEBUG_THREAD_LIST];
	return true;
}

static bool locate_set(struct asyncio *asyncio, const struct object_reader *reader)
{
	uint64_t module = object_imported_module(reader, "asyncio.tasks");
	/* This is bound last, after the module has replaced its own set with the one from _asyncio.
	 */
	if (!module || !object_module_get(reader, module, "_c_register_task"))
		return false;
	uint64_t weak_set = object_module_get(
		reader, module, reader->minor >= 12 ? "_scheduled_tasks" : "_all_tasks");
	asyncio->task_set = object_attribute(reader, weak_set, "data");
	return asyncio->task_set != 0;
}

bool asyncio_locate(struct asyncio *asyncio, const struct object_reader *reader,
		    struct runtime_finder *finder, pid_t pid)
{
	if (!asyncio->found)
		asyncio->found = reader->minor >= FIRST_WITH_TASK_LISTS
					 ? locate_lists(asyncio, finder, pid)
					 : locate_set(asyncio, reader);
	return asyncio->found;
}

/* A read costs far more than its bytes, and the fields of a coroutine, like the nodes of tasks that
 * were made together, lie in one page. */
struct page {
	const struct object_reader *reader;
	struct span span; /* empty until it is read */
	uint8_t bytes[PAGE_BYTES];
};

static bool read_by_page(void *source, uint64_t address, void *to, size_t size)
{
	struct page *page = source;
	uint64_t offset = address % PAGE_BYTES;
	if (size > PAGE_BYTES - offset)
		return object_read(page->reader, address, to, size);
	if (!span_has(page->span, address)) {
		page->span = (struct span){ 0 };
		if (!object_read(page->reader, address - offset, page->bytes, PAGE_BYTES))
			return false;
		page->span = span_of(address - offset, PAGE_BYTES);
	}
	memcpy(to, page->bytes + offset, size);
	return true;
}

/* Returns a reader that keeps the last page that it has read. */
static struct object_reader keeping_page(const struct object_reader *reader, struct page *page)
{
	page->reader = reader;
	page->span = (struct span){ 0 };
	struct object_reader paged = *reader;
	paged.read = read_by_page;
	paged.source = page;
	return paged;
}

static void add_list(const struct asyncio *asyncio, const struct object_reader *reader,
		     uint64_t head, GArray *tasks)
{
	/* The list changes as we read it, and may then lead into a cycle: Brent's test ends that.
	 */
	uint64_t landmark = head;
	uint64_t steps = 0;
	struct page page;
	struct object_reader paged = keeping_page(reader, &page);
	for (uint64_t node = object_word(reader, head);
	     node && node != head && node != landmark && tasks->len < MAX_TASKS;
	     node = object_word(&paged, node)) {
		uint64_t task = node - asyncio->lists.node;
		g_array_append_val(tasks, task);
		steps++;
		if ((steps & (steps - 1)) == 0)
			landmark = node;
	}
}

GArray *asyncio_list_tasks(const struct asyncio *asyncio, const struct object_reader *reader)
{
	const struct py_layout *py = reader->py;
	GArray *tasks = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	if (asyncio->task_set) {
		object_set_members(reader, asyncio->task_set, tasks);
		return tasks;
	}
	int budget = MAX_THREADS_AND_INTERPRETERS;
	for (uint64_t interp = object_first_interpreter(reader); interp && budget-- > 0;
	     interp = object_word(reader, interp + py->interp_next)) {
		add_list(asyncio, reader, interp + asyncio->lists.in_interpreter, tasks);
		for (uint64_t thread = object_word(reader, interp + py->interp_threads);
		     thread && budget-- > 0; thread = object_word(reader, thread + py->tstate_next))
			add_list(asyncio, reader, thread + asyncio->lists.in_thread, tasks);
	}
	return tasks;
}

/* Returns the frame of a coroutine or generator, or 0 unless it is suspended. */
static uint64_t suspended_frame(const struct object_reader *reader, uint64_t coroutine)
{
	const struct py_layout *py = reader->py;
	uint64_t frame = coroutine + py->gen_frame;
	if (!py->gen_state)
		frame = object_word(reader, frame);
	if (!py->gen_state && !py->frame_state) {
		bool started = (int32_t)object_word(reader, frame + py->frame_position) >= 0;
		return started && object_word(reader, frame + py->frame_stack_top) ? frame : 0;
	}
	int8_t state = (int8_t)object_word(reader, py->gen_state ? coroutine + py->gen_state
								 : frame + py->frame_state);
	return state >= py->first_suspended && state <= py->last_suspended ? frame : 0;
}

/* What a suspended frame awaits is on top of its value stack; from 3.15, just under the top. */
static uint64_t awaited_by(const struct object_reader *reader, uint64_t frame)
{
	const struct py_layout *py = reader->py;
	uint64_t top = object_word(reader, frame + py->frame_stack_top);
	if (py->frame_stack) {
		uint64_t values = frame + py->frame_stack;
		top = (py->gen_state ? values : object_word(reader, values)) + 8ULL * (uint32_t)top;
	}
	return object_word(reader, top - (reader->minor >= 15 ? 16 : 8)) & ~STACKREF_TAG_BITS;
}

static unsigned find_coro_offset(const struct object_reader *reader, const struct runtime *runtime,
				 uint64_t task)
{
	for (unsigned offset = FIRST_CORO_OFFSET; offset <= LAST_CORO_OFFSET; offset += 8) {
		if (object_type(reader, object_word(reader, task + offset)) !=
		    runtime->types.coroutine)
			continue;
		uint64_t name_type = object_type(reader, object_word(reader, task + offset + 8));
		if (name_type == runtime->types.string || name_type == runtime->types.integer)
			return offset;
	}
	return 0;
}

static uint64_t task_address(const struct asyncio *asyncio, const struct object_reader *reader,
			     uint64_t handle)
{
	return asyncio->task_set ? object_word(reader, object_field(reader, handle, 0)) : handle;
}

/* These lie side by side in a task. */
struct task_fields {
	uint64_t awaited, coroutine, name;
};

static bool read_fields(struct asyncio *asyncio, const struct object_reader *reader,
			const struct runtime *runtime, uint64_t address, struct task_fields *fields)
{
	if (!asyncio->coro_offset)
		asyncio->coro_offset = find_coro_offset(reader, runtime, address);
	return asyncio->coro_offset &&
	       memory_read(reader->memory_fd,
			   address + asyncio->coro_offset - offsetof(struct task_fields, coroutine),
			   fields, sizeof(*fields));
}

static bool follow_awaits(const struct object_reader *reader, const struct runtime *runtime,
			  const struct task_fields *fields, struct suspended_task *task)
{
	task->name = fields->name;
	task->depth = 0;
	struct page page;
	struct object_reader paged = keeping_page(reader, &page);
	for (uint64_t object = fields->coroutine; task->depth < MAX_AWAIT_DEPTH;) {
		uint64_t type = object_type(&paged, object);
		if (type &&
		    type == runtime->types.generator_step) /* from `async for` and `async with` */
			object = object_word(&paged, object_field(reader, object, 0));
		else if (type != runtime->types.coroutine && type != runtime->types.generator)
			break;
		task->innermost = object;
		uint64_t frame = suspended_frame(&paged, object);
		if (!frame)
			break;
		task->frames[task->depth++] = frame;
		object = awaited_by(&paged, frame);
	}
	return task->depth > 0;
}

bool asyncio_read_task(struct asyncio *asyncio, const struct object_reader *reader,
		       const struct runtime *runtime, uint64_t handle, struct suspended_task *task)
{
	struct task_fields fields;
	return read_fields(asyncio, reader, runtime, task_address(asyncio, reader, handle),
			   &fields) &&
	       follow_awaits(reader, runtime, &fields, task);
}

bool asyncio_is_still_suspended(const struct object_reader *reader,
				const struct suspended_task *task)
{
	return suspended_frame(reader, task->innermost) == task->frames[task->depth - 1];
}

/* For a coroutine that is not suspended. */
static enum task_state state_of(const struct object_reader *reader, uint64_t coroutine,
				uint64_t *frame)
{
	const struct py_layout *py = reader->py;
	*frame = coroutine + py->gen_frame;
	if (!py->gen_state && !(*frame = object_word(reader, *frame)))
		return TASK_DONE;
	if (!py->gen_state && !py->frame_state)
		return object_word(reader, *frame + py->frame_stack_top) ? TASK_NEW : TASK_RUNNING;
	int8_t state = (int8_t)object_word(reader, py->gen_state ? coroutine + py->gen_state
								 : *frame + py->frame_state);
	if (state == reader->objects->state_created)
		return TASK_NEW;
	/* One that is suspended by now was running a moment ago. */
	return state <= reader->objects->state_executing ? TASK_RUNNING : TASK_DONE;
}

enum task_state asyncio_inspect_task(struct asyncio *asyncio, const struct object_reader *reader,
				     const struct runtime *runtime, uint64_t handle,
				     struct inspected_task *task)
{
	uint64_t address = task_address(asyncio, reader, handle);
	/* The class that is written in Python, which nest_asyncio puts in place of the C one. */
	struct task_fields fields = { .coroutine = object_attribute(reader, address, "_coro") };
	if (fields.coroutine) {
		fields.name = object_attribute(reader, address, "_name");
		fields.awaited = object_attribute(reader, address, "_fut_waiter");
		if (object_is(reader, fields.awaited, "NoneType"))
			fields.awaited = 0;
	} else if (!read_fields(asyncio, reader, runtime, address, &fields)) {
		return TASK_UNREADABLE;
	}
	task->address = address;
	task->awaited = fields.awaited;
	if (follow_awaits(reader, runtime, &fields, &task->stack))
		return fields.awaited ? TASK_WAITING : TASK_READY;
	uint64_t type = object_type(reader, fields.coroutine);
	if (type != runtime->types.coroutine && type != runtime->types.generator)
		return TASK_UNREADABLE;
	enum task_state state = state_of(reader, fields.coroutine, &task->stack.frames[0]);
	task->stack.depth = state != TASK_DONE;
	return state;
}

char *asyncio_task_name(const struct object_reader *reader, const struct runtime *runtime,
			uint64_t name)
{
	uint64_t type = object_type(reader, name);
	/* From 3.12 a default name is kept as its number, whose first digit follows a tag. */
	if (type == runtime->types.integer)
		return g_strdup_printf(
			"Task-%" PRIu32,
			(uint32_t)object_word(reader, object_field(reader, name, 1)));
	return type == runtime->types.string ? object_string(reader, name) : NULL;
}
