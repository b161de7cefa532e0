#include "capture/image.h"

#define MAX_COMMAND_BYTES 4096

static void thread_destroy(void *thread)
{
	g_queue_clear_full(&((struct image_thread *)thread)->open_imports, g_free);
	g_free(thread);
}

struct image *image_create(uint32_t id, pid_t pid, struct recording *recording)
{
	struct image *image = g_new0(struct image, 1);
	image->id = id;
	image->pid = pid;
	image->born_ns = image->next_search_ns = now_ns();
	image->recording = recording;
	image->threads = g_hash_table_new_full(NULL, NULL, NULL, thread_destroy);
	image->library_callers = g_hash_table_new(NULL, NULL);
	return image;
}

void image_destroy(struct image *image)
{
	code_table_destroy(image->codes);
	code_table_destroy(image->older_codes);
	ledger_destroy(image->ledger);
	heap_audit_destroy(image->heap_audit);
	g_hash_table_unref(image->library_callers);
	filesystem_unref(image->filesystem);
	g_hash_table_unref(image->threads);
	g_clear_pointer(&image->thread_states, g_hash_table_unref);
	if (image->file_code)
		g_array_unref(image->file_code);
	g_free(image->command);
	g_free(image->launchers);
	g_free(image);
}

static void on_ownership_change(void *context, const struct claim *claim, int64_t change)
{
	struct image *image = context;
	struct tally *tally = claim->owner;
	recording_hold(image->recording, claim, change, image->clock_ns);
	if (image->ended_ns) {
		tally->figures.of[HELD_MB] -= (double)change / BYTES_PER_MB;
	} else if (change < 0 && claim->source == HEAP_BLOCK &&
		   claim->window != image->config.alloc_window) {
		heap_audit_blame_free(tally, claim->chunk_bytes);
		if (!image->freeing && claim->window != FIRST_WINDOW)
			heap_audit_unseen_death(image->heap_audit, claim->chunk_bytes,
						(uint64_t)-change);
	}
}

static void begin_python(struct image *image, const struct runtime *runtime)
{
	image->next_search_ns = 0;
	image->runtime = *runtime;
	image->config = (struct image_config){
		.layout = runtime->layout,
		.glibc_chunks = runtime->libc.is_glibc,
		.min_copy_bytes = (uint32_t)runtime->libc.min_copy_bytes,
	};
	image->codes = code_table_create(runtime->interpreter->version->minor);
	image->ledger = ledger_create(on_ownership_change, image);
	image->heap_audit = heap_audit_create();
	image->watched_from_ns = now_ns();
}

void image_set_runtime(struct image *image, const struct runtime *runtime)
{
	begin_python(image, runtime);
	image->filesystem = filesystem_of(image->pid);
	g_auto(GStrv) arguments = proc_read_strings(image->pid, "cmdline");
	g_autofree char *command = g_strjoinv(" ", arguments);
	image->command = g_strndup(command, MIN(strlen(command), MAX_COMMAND_BYTES));
	image->launchers = arguments[0] ? g_path_get_dirname(arguments[0]) : NULL;
}

void image_inherit(struct image *image, const struct image *parent)
{
	begin_python(image, &parent->runtime);
	image->config.code_salt = parent->config.code_salt;
	image->filesystem = filesystem_ref(parent->filesystem);
	image->uses_asyncio = parent->uses_asyncio;
	image->command = g_strdup(parent->command);
	image->launchers = g_strdup(parent->launchers);
}

void image_end(struct image *image, int64_t time_ns)
{
	image->clock_ns = time_ns;
	image->next_search_ns = 0;
	if (image->codes)
		heap_audit_conclude(image);
	image->ended_ns = time_ns;
	if (image->codes)
		ledger_release(image->ledger, (struct span){ 0, UINT64_MAX });
}

const struct probe_set *image_probes(const struct image *image, enum probe_group group)
{
	const struct probe_set *sets[PROBE_GROUPS] = {
		[GROUP_ALLOCATIONS] = &image->runtime.libc.allocators,
		[GROUP_COPIES] = &image->runtime.libc.copiers,
		[GROUP_COLLECTOR] = &image->runtime.collector_probes,
		[GROUP_IMPORTS] = &image->runtime.import_probes,
	};
	return sets[group];
}

const struct module *image_probed_module(const struct image *image, enum probe_group group)
{
	return group == GROUP_ALLOCATIONS || group == GROUP_COPIES ? &image->runtime.libc.module
								   : &image->runtime.module;
}

bool image_has_had_gap(const struct image *image)
{
	return image->last_window > FIRST_WINDOW ||
	       !(image->config.alloc_window || image->ended_probed);
}

struct image_thread *image_thread(struct image *image, uint32_t tid)
{
	struct image_thread *thread = g_hash_table_lookup(image->threads, GUINT_TO_POINTER(tid));
	if (thread)
		return thread;
	if (!image->row)
		image->row = recording_add_process(image->recording, (uint32_t)image->pid,
						   image->command);
	thread = g_new0(struct image_thread, 1);
	thread->row = recording_add_thread(image->recording, image->row, tid);
	g_hash_table_insert(image->threads, GUINT_TO_POINTER(tid), thread);
	return thread;
}

void image_end_thread(struct image *image, const struct event *event)
{
	const struct image_thread *thread =
		g_hash_table_lookup(image->threads, GUINT_TO_POINTER(event->tid));
	if (thread && thread->row->task.id) {
		const char *name = event->thread.name;
		g_free(thread->row->task.name);
		thread->row->task.name =
			g_utf8_make_valid(name, (gssize)strnlen(name, sizeof(event->thread.name)));
	}
	if ((pid_t)event->tid == image->pid)
		image->leader_ended_ns = (int64_t)event->time_ns;
	g_hash_table_remove(image->library_callers, thread);
	g_hash_table_remove(image->threads, GUINT_TO_POINTER(event->tid));
}
