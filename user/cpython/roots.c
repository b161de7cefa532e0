#include "cpython/roots.h"

#include "cpython/frame_values.h"
#include "cpython/reference_names.h"

#define MAX_MODULES 100000
#define MAX_WALKED_FRAMES 200000
/* From 3.12, frames that only mark a call from C have an owner of at least this. */
#define FIRST_OWNER_IN_C 3

struct search {
	const struct object_reader *reader;
	struct roots roots;
	GHashTable *thread_names; /* pthread -> the address of a str */
	unsigned frames_left, threads_left, modules_left;
};

static void add_root(struct search *search, uint64_t object, const char *name, bool is_module)
{
	if (!name || search->roots.all->len == MAX_ROOTS)
		return;
	struct root root = { object, g_string_chunk_insert_const(search->roots.names, name),
			     is_module };
	g_array_append_val(search->roots.all, root);
}

static void add_module(struct search *search, struct object_item item)
{
	const struct object_reader *reader = search->reader;
	/* sys.modules may hold any object. */
	uint64_t dict = object_word(reader, object_field(reader, item.value, MODULE_DICT));
	g_autofree char *name = object_string(reader, item.key);
	if (object_is(reader, dict, "dict"))
		add_root(search, dict, name, true);
}

/*
 * A module moves to the end of sys.modules when its import is done. So one that defines an object
 * comes before those that import it, except for __main__.
 */
static void add_modules(struct search *search, uint64_t interp)
{
	const struct object_reader *reader = search->reader;
	g_autoptr(GArray) items =
		object_dict_items(reader, object_word(reader, interp + reader->py->interp_modules),
				  search->modules_left);
	search->modules_left -= items->len;
	struct object_item main = { 0 };
	for (guint i = 0; i < items->len; i++) {
		struct object_item item = g_array_index(items, struct object_item, i);
		if (object_string_is(reader, item.key, "__main__"))
			main = item;
		else
			add_module(search, item);
	}
	if (main.key)
		add_module(search, main);
}

static void find_thread_names(struct search *search)
{
	const struct object_reader *reader = search->reader;
	uint64_t module = object_imported_module(reader, "threading");
	g_autoptr(GArray) active = object_dict_items(
		reader, object_module_get(reader, module, "_active"), MAX_THREADS_AND_INTERPRETERS);
	for (guint i = 0; i < active->len; i++) {
		struct object_item item = g_array_index(active, struct object_item, i);
		uint64_t pthread = 0;
		bool negative = false;
		if (object_int(reader, item.key, &pthread, &negative))
			g_hash_table_insert(
				search->thread_names, GSIZE_TO_POINTER(pthread),
				GSIZE_TO_POINTER(object_attribute(reader, item.value, "_name")));
	}
}

static void add_frame(struct search *search, const char *thread, uint64_t frame)
{
	const struct object_reader *reader = search->reader;
	g_autofree char *function = reference_names_function(reader, frame);
	g_autoptr(GArray) variables = frame_variables(reader, frame);
	for (guint i = 0; i < variables->len; i++) {
		struct object_item item = g_array_index(variables, struct object_item, i);
		g_autofree char *variable = object_string(reader, item.key);
		g_autofree char *name =
			g_strdup_printf("%s.%s().%s", thread, function, variable ? variable : "?");
		add_root(search, item.value, name, false);
	}
}

static void add_thread(struct search *search, uint64_t tstate)
{
	const struct object_reader *reader = search->reader;
	const struct py_layout *py = reader->py;
	uint64_t pthread = object_word(reader, tstate + py->tstate_thread_id);
	g_array_append_val(search->roots.stacks, pthread);
	g_autofree char *name =
		object_string(reader, GPOINTER_TO_SIZE(g_hash_table_lookup(
					      search->thread_names, GSIZE_TO_POINTER(pthread))));
	g_autofree char *thread =
		name ? g_strdup_printf("<thread %s>", name) : g_strdup("<thread>");

	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	uint64_t frame = object_word(reader, tstate + py->tstate_frame);
	if (py->has_cframe)
		frame = object_word(reader, frame + py->cframe_frame);
	for (; frame && search->frames_left; search->frames_left--) {
		if (!py->frame_owner ||
		    (uint8_t)object_word(reader, frame + py->frame_owner) < FIRST_OWNER_IN_C)
			g_array_append_val(frames, frame);
		frame = object_word(reader, frame + py->frame_previous);
	}
	/* What a caller passes down is the caller's. */
	for (guint i = frames->len; i-- > 0 && search->roots.all->len < MAX_ROOTS;)
		add_frame(search, thread, g_array_index(frames, uint64_t, i));
}

static void add_threads(struct search *search, uint64_t interp)
{
	const struct object_reader *reader = search->reader;
	for (uint64_t tstate = object_word(reader, interp + reader->py->interp_threads);
	     tstate && search->threads_left; search->threads_left--) {
		add_thread(search, tstate);
		tstate = object_word(reader, tstate + reader->py->tstate_next);
	}
}

static void each_interpreter(struct search *search, void (*add)(struct search *, uint64_t))
{
	uint64_t interp = object_first_interpreter(search->reader);
	for (int i = 0; interp && i < MAX_THREADS_AND_INTERPRETERS; i++) {
		add(search, interp);
		interp = object_word(search->reader, interp + search->reader->py->interp_next);
	}
}

struct roots roots_find(const struct object_reader *reader)
{
	g_autoptr(GHashTable) thread_names = g_hash_table_new(NULL, NULL);
	struct search search = {
		reader,
		{ g_array_new(FALSE, FALSE, sizeof(struct root)),
		  g_array_new(FALSE, FALSE, sizeof(uint64_t)), g_string_chunk_new(4096) },
		thread_names,
		MAX_WALKED_FRAMES,
		MAX_THREADS_AND_INTERPRETERS,
		MAX_MODULES,
	};
	each_interpreter(&search, add_modules);
	find_thread_names(&search);
	each_interpreter(&search, add_threads);
	return search.roots;
}

void roots_clear(struct roots *roots)
{
	g_array_unref(roots->all);
	g_array_unref(roots->stacks);
	g_string_chunk_free(roots->names);
}
