#include "cpython/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "target/usdt.h"

#define MAX_EXAMINED_LIBRARIES 4096

struct runtime_finder {
	struct elf_cache *files;
	struct native_catalog *natives;
	GHashTable *examined; /* a set of names for libraries that held no interpreter */
};

static const char *const python_names[] = { "libpython", "libpypy", "python", NULL };
static const char *const libc_names[] = { "libc.", "libc-", "ld-musl", NULL };
static const char *const allocator_names[] = { "libjemalloc", "libtcmalloc", "libmimalloc", NULL };
static const char *const support_names[] = {
	"libm.", "libm-", "libpthread", "ld-", "[vdso]", NULL
};

struct runtime_finder *runtime_finder_create(void)
{
	struct runtime_finder *finder = g_new(struct runtime_finder, 1);
	finder->files = elf_cache_create();
	finder->natives = native_catalog_create(finder->files);
	finder->examined = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return finder;
}

void runtime_finder_destroy(struct runtime_finder *finder)
{
	if (!finder)
		return;
	g_hash_table_unref(finder->examined);
	native_catalog_destroy(finder->natives);
	elf_cache_destroy(finder->files);
	g_free(finder);
}

static bool is_named(const struct mapping *mapping, const char *const *prefixes)
{
	const char *slash = strrchr(mapping->path, '/');
	for (; *prefixes; prefixes++)
		if (g_str_has_prefix(slash ? slash + 1 : mapping->path, *prefixes))
			return true;
	return false;
}

static char *library_key(const struct mapping *mapping)
{
	return g_strdup_printf("%" PRIx64 ":%" PRIx64 ":%s", mapping->device, mapping->inode,
			       mapping->path);
}

/* Any library may hold an interpreter, but programs with none are searched again and again. */
static bool is_unexamined(const struct runtime_finder *finder, const struct mapping *mapping)
{
	g_autofree char *key = library_key(mapping);
	return !g_hash_table_contains(finder->examined, key);
}

static void mark_examined(struct runtime_finder *finder, const struct mapping *mapping)
{
	if (g_hash_table_size(finder->examined) == MAX_EXAMINED_LIBRARIES)
		g_hash_table_remove_all(finder->examined);
	g_hash_table_add(finder->examined, library_key(mapping));
}

/* Sorts the process's code into the program, the interpreter, libc and their support. */
static void survey(struct runtime_finder *finder, pid_t pid, bool thorough, struct runtime *runtime,
		   struct module *program)
{
	g_autoptr(GArray) mappings = proc_code_mappings(pid);
	g_autofree char *program_path = proc_readlink(pid, "exe");
	unsigned supporters = 0;
	for (guint i = 0; i < mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
		bool is_program = g_strcmp0(mapping->path, program_path) == 0;
		bool is_allocator = is_named(mapping, allocator_names);
		if (is_allocator)
			runtime->own_malloc_address = mapping->span.start;
		if (strcmp(mapping->path, "[vdso]") == 0)
			runtime->vdso = mapping->span;
		if ((is_allocator || is_named(mapping, support_names)) &&
		    supporters < MAX_SUPPORT_LIBRARIES)
			runtime->support[supporters++] = mapping->span;

		struct module module;
		bool worth_opening =
			is_program || is_named(mapping, libc_names) ||
			(!runtime->module.file && (thorough || is_named(mapping, python_names) ||
						   is_unexamined(finder, mapping)));
		if (!worth_opening || !elf_cache_open(finder->files, pid, NULL, mapping, &module))
			continue;
		if (is_program)
			*program = module;
		if (!interpreter_is_in(module.file))
			mark_examined(finder, mapping);
		else if (is_program || !runtime->module.file)
			runtime->module = module;
		if (libc_is_in(module.file))
			runtime->libc.module = module;
		else if (is_program && elf_file_export(module.file, "malloc"))
			runtime->own_malloc_address = mapping->span.start;
	}
	runtime->has_own_malloc = runtime->own_malloc_address != 0;
}

/* A program that embeds libpython may hold the live copy of a variable itself. */
static uint64_t variable_address(const char *name, const struct module *module,
				 const struct module *program)
{
	const struct module *owner =
		program->file && elf_file_export(program->file, name) ? program : module;
	const struct elf_symbol *symbol = elf_file_export(owner->file, name);
	return symbol ? owner->bias + symbol->span.start : 0;
}

static void find_addresses(struct runtime *runtime, const struct module *program)
{
	const struct module *module = &runtime->module;
	runtime->layout = runtime->interpreter->layout;
	runtime->layout.runtime = variable_address("_PyRuntime", module, program);
	runtime->layout.code_type = variable_address("PyCode_Type", module, program);
	runtime->types.coroutine = variable_address("PyCoro_Type", module, program);
	runtime->types.generator = variable_address("PyGen_Type", module, program);
	runtime->types.generator_step = variable_address("_PyAsyncGenASend_Type", module, program);
	runtime->types.string = variable_address("PyUnicode_Type", module, program);
	runtime->types.integer = variable_address("PyLong_Type", module, program);

	if (!usdt_find(module, "gc__start", PROBE_GC_START, false, &runtime->collector_probes) ||
	    !usdt_find(module, "gc__done", PROBE_GC_DONE, false, &runtime->collector_probes))
		runtime->collector_probes.count = 0;
	if (!usdt_find(module, "import__find__load__start", PROBE_IMPORT_START, true,
		       &runtime->import_probes) ||
	    !usdt_find(module, "import__find__load__done", PROBE_IMPORT_DONE, false,
		       &runtime->import_probes))
		runtime->import_probes.count = 0;
}

/* Only a link in /proc/PID/map_files leads to a deleted library, and it takes more than ptrace. */
static enum runtime_search explain_absence(pid_t pid, GError **error)
{
	g_autoptr(GArray) mappings = proc_code_mappings(pid);
	for (guint i = 0; i < mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
		if (!is_named(mapping, python_names) ||
		    !g_str_has_suffix(mapping->path, DELETED_SUFFIX))
			continue;
		g_autofree char *link = mapping_link(mapping);
		SCOPED_FD int handle = proc_open(pid, link, O_PATH);
		if (handle < 0 && errno == EPERM) {
			fail(error,
			     "no permission to open %s; run scalene-bpf with sudo, or restart the "
			     "program",
			     mapping->path);
			return RUNTIME_REFUSED;
		}
	}
	return RUNTIME_ABSENT;
}

enum runtime_search runtime_find(struct runtime_finder *finder, pid_t pid, bool thorough,
				 struct runtime *runtime, GError **error)
{
	*runtime = (struct runtime){ 0 };
	struct module program = { 0 };
	survey(finder, pid, thorough, runtime, &program);
	struct elf_file *file = runtime->module.file;
	if (!file)
		return thorough ? explain_absence(pid, error) : RUNTIME_ABSENT;

	runtime->interpreter = elf_file_part(file, PART_INTERPRETER);
	if (!runtime->interpreter) {
		runtime->interpreter = interpreter_create(file, error);
		if (!runtime->interpreter)
			return RUNTIME_REFUSED;
		elf_file_set_part(file, PART_INTERPRETER, runtime->interpreter,
				  (GDestroyNotify)interpreter_destroy);
	}
	find_addresses(runtime, &program);

	g_auto(GStrv) environment = proc_read_strings(pid, "environ");
	runtime->jit_is_on = runtime->interpreter->version->minor >= 13 &&
			     g_strcmp0(g_environ_getenv(environment, "PYTHON_JIT"), "1") == 0;

	struct module libc = runtime->libc.module;
	if (!libc.file)
		return program.file && elf_file_needs_loader(program.file) ? RUNTIME_LOADING
									   : RUNTIME_FOUND;
	SCOPED_FD int memory_fd = proc_open(pid, "mem", O_RDONLY);
	return libc_inspect(&runtime->libc, &libc, memory_fd) ? RUNTIME_FOUND : RUNTIME_LOADING;
}

void runtime_retain(const struct runtime *runtime)
{
	elf_file_ref(runtime->module.file);
	elf_file_ref(runtime->libc.module.file);
}

void runtime_release(const struct runtime *runtime)
{
	elf_file_unref(runtime->module.file);
	elf_file_unref(runtime->libc.module.file);
}

void runtime_finder_trim(struct runtime_finder *finder)
{
	elf_cache_trim(finder->files);
}

struct native_process *runtime_native_process(struct runtime_finder *finder,
					      const struct runtime *runtime, pid_t pid,
					      struct filesystem *filesystem)
{
	struct eval_loop eval_loop = { runtime->module.file,
				       interpreter_bytecode_spans(runtime->interpreter) };
	return native_process_create(finder->natives, pid, filesystem, eval_loop);
}

bool runtime_read_section(struct runtime_finder *finder, pid_t pid, const char *extension,
			  const char *section, void *to, size_t size)
{
	g_autoptr(GArray) mappings = proc_code_mappings(pid);
	const char *const names[] = { extension, NULL };
	for (guint i = 0; i < mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
		struct module module;
		size_t found = 0;
		if ((i && !is_named(mapping, names) && !is_named(mapping, python_names)) ||
		    !elf_cache_open(finder->files, pid, NULL, mapping, &module))
			continue;
		const void *contents = elf_file_section(module.file, section, &found);
		if (contents && found >= size) {
			memcpy(to, contents, size);
			return true;
		}
	}
	return false;
}

bool runtime_is_foreign(const struct runtime *runtime, uint64_t address)
{
	if (span_has(runtime->module.code, address) || span_has(runtime->libc.module.code, address))
		return false;
	for (unsigned i = 0; i < MAX_SUPPORT_LIBRARIES; i++)
		if (span_has(runtime->support[i], address))
			return false;
	return true;
}

bool runtime_is_copying(const struct runtime *runtime, uint64_t address)
{
	return span_has(runtime->libc.copy_code[0], address) ||
	       span_has(runtime->libc.copy_code[1], address);
}

bool runtime_is_in_c_call(const struct runtime *runtime, const struct event *tick)
{
	/* The address alone cannot tell: `s += i` and `sum(range(n))` run the same helpers. */
	if (span_has(runtime->module.code, tick->tick.ip) &&
	    interpreter_runs_bytecode_at(runtime->interpreter,
					 tick->tick.ip - runtime->module.bias))
		return false;
	return !(tick->flags & FLAG_HOLDS_GIL) ||
	       runtime->interpreter->version->calls_c[tick->opcode];
}
