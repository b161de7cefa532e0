#include "capture/image.h"

#define MAX_COMMAND_BYTES 4096

static void thread_destroy(void *thread)
{
	g_queue_clear_full(&((struct image_thread *)thread)->open_imports, g_free);
	g_free(((struct image_thread *)thread)->c_stack);
	g_free(thread);
}

struct image *image_create(uint32_t id, pid_t pid, struct recording *recording)
{
	struct image *image = g_new0(struct image, 1);
	image->id = id;
	image->pid = pid;
	image->born_ns = image->clock_ns = image->next_search_ns = now_ns();
	image->recording = recording;
	image->threads = g_hash_table_new_full(NULL, NULL, NULL, thread_destroy);
	image->library_callers = g_hash_table_new(NULL, NULL);
	return image;
}

void image_destroy(struct image *image)
{
	code_table_destroy(image->codes);
	code_table_destroy(image->older_codes);
	g_free(image->known_frames);
	ledger_destroy(image->ledger);
	heap_audit_destroy(image->heap_audit);
	g_hash_table_unref(image->library_callers);
	filesystem_unref(image->filesystem);
	g_hash_table_unref(image->threads);
	g_clear_pointer(&image->thread_states, g_hash_table_unref);
	native_process_destroy(image->native);
	runtime_release(&image->runtime);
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
	runtime_retain(runtime);
	struct span eval_loop =
		elf_file_export(runtime->module.file, "_PyEval_EvalFrameDefault")->span;
	image->config = (struct image_config){
		.layout = runtime->layout,
		.glibc_chunks = runtime->libc.is_glibc,
		.min_copy_bytes = (uint32_t)runtime->libc.min_copy_bytes,
		.eval_loop = runtime->module.bias + eval_loop.start,
		.eval_loop_bytes = eval_loop.end - eval_loop.start,
	};
	image->codes = code_table_create(runtime->interpreter->version->minor);
	image->ledger = ledger_create(on_ownership_change, image);
	image->heap_audit = heap_audit_create();
	image->watched_from_ns = now_ns();
}

void image_set_runtime(struct image *image, struct runtime_finder *finder,
		       const struct runtime *runtime)
{
	begin_python(image, runtime);
	image->filesystem = filesystem_of(image->pid);
	image->native = runtime_native_process(finder, runtime, image->pid, image->filesystem);
	g_auto(GStrv) arguments = proc_read_strings(image->pid, "cmdline");
	g_autofree char *command = g_strjoinv(" ", arguments);
	image->command = g_strndup(command, MIN(strlen(command), MAX_COMMAND_BYTES));
	image->launchers = arguments[0] ? g_path_get_dirname(arguments[0]) : NULL;
}

void image_inherit(struct image *image, const struct image *parent)
{
	begin_python(image, &parent->runtime);
	image->parent = parent->id;
	image->config.code_salt = parent->config.code_salt;
	image->filesystem = filesystem_ref(parent->filesystem);
	image->native = native_process_fork(parent->native, image->pid);
	image->uses_asyncio = parent->uses_asyncio;
	image->command = g_strdup(parent->command);
	image->launchers = g_strdup(parent->launchers);
}

void image_end(struct image *image, int64_t time_ns)
{
	image->clock_ns = time_ns;
	image->next_search_ns = 0;
	if (image->codes)
		heap_audit_conclude(image, true);
	image->ended_ns = time_ns;
	if (image->codes)
		ledger_release(image->ledger, (struct span){ 0, UINT64_MAX });
}

static void release_unmapped(struct image *image)
{
	g_autoptr(GArray) mappings = proc_mappings(image->pid);
	uint64_t from = 0;
	for (guint i = 0; i < mappings->len; i++) {
		struct span mapped = g_array_index(mappings, struct mapping, i).span;
		ledger_release(image->ledger, (struct span){ from, mapped.start });
		heap_audit_shrink(image->heap_audit, (struct span){ from, mapped.start },
				  recording_time(image->recording, image->clock_ns));
		from = mapped.end;
	}
}

static void forget_whereabouts(struct image *image)
{
	image->collector = (struct collector_state){ 0 };
	g_hash_table_remove_all(image->library_callers);
	FOR_EACH_VALUE (struct image_thread, thread, image->threads)
		thread->whereabouts.tally = NULL;
}

void image_resume(struct image *image, int64_t time_ns)
{
	if (!image->codes || image->ended_ns)
		return;
	image->clock_ns = time_ns;
	image->awaits_sampled_ns = 0;
	g_clear_pointer(&image->thread_states, g_hash_table_unref);
	forget_whereabouts(image);
	FOR_EACH_VALUE (struct image_thread, thread, image->threads)
		g_queue_clear_full(&thread->open_imports, g_free);
	if (ledger_next(image->ledger, 0))
		release_unmapped(image);
}

void image_move(struct image *image, struct recording *recording)
{
	image->recording = recording;
	image->row = NULL;
	if (!image->codes)
		return;
	code_table_forget_annotations(image->codes);
	g_clear_pointer(&image->known_frames, g_free);
	g_clear_pointer(&image->older_codes, code_table_destroy);
	ledger_destroy(image->ledger);
	heap_audit_destroy(image->heap_audit);
	image->ledger = ledger_create(on_ownership_change, image);
	image->heap_audit = heap_audit_create();
	forget_whereabouts(image);

	g_autoptr(GList) tids = g_hash_table_get_keys(image->threads);
	for (const GList *tid = tids; tid; tid = tid->next) {
		struct image_thread *thread = g_hash_table_lookup(image->threads, tid->data);
		thread->row = NULL;
		image_thread(image, GPOINTER_TO_UINT(tid->data));
		for (struct mapping_stacks *last = thread->mappings;
		     last < thread->mappings + MAPPING_SLOTS; last++)
			if (last->tally)
				last->tally =
					recording_carry(recording, thread->row, last->tally->stack);
		/* A thread may wait under one stack for the whole of the next recording. */
		for (struct wait_stack *slot = thread->waits; slot < thread->waits + WAIT_SLOTS;
		     slot++)
			if (slot->tally)
				slot->tally =
					recording_carry(recording, thread->row, slot->tally->stack);
	}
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

static void give_row(struct image *image, struct image_thread *thread, uint32_t tid)
{
	struct recording *recording = image->recording;
	bool lasting = image->clock_ns - image->born_ns >= LASTING_NS;
	if (!image->row || (!image->row->task.id && lasting))
		image->row = recording_add_process(recording, (uint32_t)image->pid, image->command,
						   lasting);
	thread->row = recording_add_thread(recording, image->row, tid,
					   image->clock_ns - thread->first_seen_ns >= LASTING_NS);
}

struct image_thread *image_thread(struct image *image, uint32_t tid)
{
	struct image_thread *thread = g_hash_table_lookup(image->threads, GUINT_TO_POINTER(tid));
	if (!thread) {
		thread = g_new0(struct image_thread, 1);
		thread->first_seen_ns = image->clock_ns;
		g_hash_table_insert(image->threads, GUINT_TO_POINTER(tid), thread);
	}
	if (!thread->row ||
	    (!thread->row->task.id && image->clock_ns - thread->first_seen_ns >= LASTING_NS))
		give_row(image, thread, tid);
	return thread;
}

struct tally *image_frameless_tally(struct image *image)
{
	return recording_tally(image->recording, image_thread(image, (uint32_t)image->pid)->row,
			       NULL, 0);
}

void image_name_thread(struct image *image, uint32_t tid, const char name[16])
{
	const struct image_thread *thread =
		g_hash_table_lookup(image->threads, GUINT_TO_POINTER(tid));
	if (thread && thread->row->task.id) {
		g_free(thread->row->task.name);
		thread->row->task.name = g_utf8_make_valid(name, (gssize)strnlen(name, 16));
	}
}

void image_end_thread(struct image *image, uint32_t tid, int64_t time_ns)
{
	const struct image_thread *thread =
		g_hash_table_lookup(image->threads, GUINT_TO_POINTER(tid));
	if (thread)
		recording_end_thread(image->recording, thread->row, (pid_t)tid == image->pid,
				     time_ns - thread->first_seen_ns);
	if ((pid_t)tid == image->pid)
		image->leader_ended_ns = time_ns;
	g_hash_table_remove(image->library_callers, thread);
	g_hash_table_remove(image->threads, GUINT_TO_POINTER(tid));
}
