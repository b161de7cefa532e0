#include "dump/tasks.h"

static void read_stack(struct look *look, const struct suspended_task *found,
		       struct dump_stack *stack)
{
	stack->end = found->depth == MAX_AWAIT_DEPTH ? STACK_TOO_DEEP : STACK_COMPLETE;
	for (unsigned i = found->depth; i-- > 0;) {
		const struct event *event = remote_walk_frames(look->remote, &found->frames[i], 1);
		if (!event->depth ||
		    !look_add_frame(look, stack, look->remote->walk.frames[0], found->frames[i])) {
			stack->end = STACK_UNREADABLE;
			break;
		}
	}
}

static void link_awaited(struct look *look, struct dump_task *task, uint64_t awaited,
			 GHashTable *by_address)
{
	const struct object_reader *reader = &look->reader;
	struct dump_task *other = g_hash_table_lookup(by_address, GSIZE_TO_POINTER(awaited));
	if (other)
		g_ptr_array_add(task->awaited_tasks, other);
	if (g_strcmp0(task->awaited_type, "_GatheringFuture") != 0 || look_is_spent(look))
		return;
	g_autoptr(GArray) children = object_list_items(
		reader, object_attribute(reader, awaited, "_children"), MAX_TASKS);
	for (guint i = 0; i < children->len; i++) {
		other = g_hash_table_lookup(by_address,
					    GSIZE_TO_POINTER(g_array_index(children, uint64_t, i)));
		if (other)
			g_ptr_array_add(task->awaited_tasks, other);
	}
	look_charge(look, task->awaited_tasks->len * sizeof(void *));
}

/* Task-9 comes before Task-10. */
static int compare_names(const void *left, const void *right)
{
	const char *first = (*(struct dump_task *const *)left)->name;
	const char *second = (*(struct dump_task *const *)right)->name;
	return strverscmp(first ? first : "", second ? second : "");
}

void tasks_read(struct look *look)
{
	const struct object_reader *reader = &look->reader;
	struct dump_process *process = look->process;
	struct asyncio asyncio = { 0 };
	if (!asyncio_locate(&asyncio, reader, look->finder, process->pid))
		return;
	g_autoptr(GArray) handles = asyncio_list_tasks(&asyncio, reader);
	g_autoptr(GArray) awaited = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_autoptr(GHashTable) by_address = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < handles->len; i++) {
		if (look_is_spent(look)) {
			process->unread_tasks += handles->len - i;
			break;
		}
		struct inspected_task found;
		enum task_state state =
			asyncio_inspect_task(&asyncio, reader, look->runtime,
					     g_array_index(handles, uint64_t, i), &found);
		process->unread_tasks += state == TASK_UNREADABLE;
		if (state == TASK_UNREADABLE || state == TASK_DONE ||
		    g_hash_table_contains(by_address, GSIZE_TO_POINTER(found.address)))
			continue;
		g_autofree char *name = asyncio_task_name(reader, look->runtime, found.stack.name);
		g_autofree char *type = object_type_name(reader, found.awaited);
		struct dump_task *task = dump_add_task(process);
		task->address = found.address;
		task->name = dump_keep(process, name);
		task->state = state;
		task->awaited_type = dump_keep(process, type);
		read_stack(look, &found.stack, &task->stack);
		if (state == TASK_RUNNING)
			task->stack.end = STACK_IS_ON_THREAD;
		g_array_append_val(awaited, found.awaited);
		g_hash_table_insert(by_address, GSIZE_TO_POINTER(found.address), task);
	}
	for (guint i = 0; i < awaited->len; i++)
		link_awaited(look, process->tasks->pdata[i], g_array_index(awaited, uint64_t, i),
			     by_address);
	g_ptr_array_sort(process->tasks, compare_names);
}
