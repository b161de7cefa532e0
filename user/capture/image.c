#include "capture/image.h"

#define MAX_COMMAND_BYTES 4096

struct image *image_create(uint32_t id, pid_t pid, struct recording *recording)
{
	struct image *image = g_new0(struct image, 1);
	image->id = id;
	image->pid = pid;
	image->born_ns = image->next_search_ns = now_ns();
	image->recording = recording;
	image->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return image;
}

void image_destroy(struct image *image)
{
	code_table_destroy(image->codes);
	code_table_destroy(image->older_codes);
	ledger_destroy(image->ledger);
	filesystem_unref(image->filesystem);
	g_hash_table_unref(image->threads);
	if (image->file_code)
		g_array_unref(image->file_code);
	g_free(image->command);
	g_free(image->launchers);
	g_free(image);
}

static void on_ownership_change(void *context, void *owner, int64_t change)
{
	struct image *image = context;
	struct tally *tally = owner;
	if (image->ended_ns)
		tally->figures.of[HELD_MB] -= (double)change / BYTES_PER_MB;
	recording_hold(image->recording, tally, change, image->clock_ns);
}

static void begin_python(struct image *image, const struct runtime *runtime)
{
	image->next_search_ns = 0;
	image->runtime = *runtime;
	image->config = (struct image_config){
		.layout = runtime->layout,
		.glibc_chunks = runtime->libc.is_glibc,
		.min_copy_bytes = runtime->libc.min_copy_bytes,
	};
	image->codes = code_table_create(runtime->interpreter->version->minor);
	image->ledger = ledger_create(on_ownership_change, image);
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
	image->command = g_strdup(parent->command);
	image->launchers = g_strdup(parent->launchers);
}

void image_end(struct image *image, int64_t time_ns)
{
	image->ended_ns = image->clock_ns = time_ns;
	image->next_search_ns = 0;
	if (image->ledger)
		ledger_release(image->ledger, (struct span){ 0, UINT64_MAX });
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
	g_hash_table_remove(image->threads, GUINT_TO_POINTER(event->tid));
}
