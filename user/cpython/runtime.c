#include "cpython/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "cpython/bytecode_map.h"
#include "preload/protocol.h"
#include "target/elf/size_ladder.h"
#include "target/elf/usdt.h"

#define MAX_EXAMINED_LIBRARIES 4096

struct runtime_finder {
	struct elf_cache *files;
	struct native_catalog *natives;
	GHashTable *examined; /* a set of names for libraries that held no interpreter */
};

static const char *const python_names[] = { "libpython", "libpypy", "python", NULL };
static const char *const libc_names[] = { "libc.", "libc-", "ld-musl", NULL };
static const char *const allocator_names[] = { "libjemalloc", "libtcmalloc", "libmimalloc", NULL };
static const char *const preload_names[] = { PRELOAD_LIBRARY_NAME, NULL };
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

/* An optimiser such as BOLT adds executable segments. Only the file's own data lies between. */
static void add_segments(struct module *module, const GArray *mappings)
{
	const struct mapping *known = NULL;
	for (guint i = 0; i < mappings->len && !known; i++)
		if (span_has(g_array_index(mappings, struct mapping, i).span, module->code.start))
			known = &g_array_index(mappings, struct mapping, i);
	for (guint i = 0; known && i < mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
		struct module part;
		if (mapping->device == known->device && mapping->inode == known->inode &&
		    elf_file_place(module->file, mapping, &part) && part.bias == module->bias)
			module->code = (struct span){ MIN(module->code.start, part.code.start),
						      MAX(module->code.end, part.code.end) };
	}
}

/* Leaves the set empty unless both can be used. */
static bool find_pair(const struct module *module, enum usdt_probe first, enum usdt_probe second,
		      struct probe_set *probes)
{
	if (!usdt_find(module, first, probes) || !usdt_find(module, second, probes))
		*probes = (struct probe_set){ 0 };
	return probes->count;
}

static void find_sampler(struct runtime *runtime, const struct module *module, bool is_ours)
{
	struct probe_set probes = { 0 };
	if (!find_pair(module, is_ours ? PROBE_OWN_SAMPLED_BLOCK : PROBE_SAMPLED_BLOCK,
		       PROBE_SAMPLED_END, &probes) ||
	    (is_ours && !usdt_find(module, PROBE_OWN_MAPPING, &probes)))
		return;
	runtime->sampler = *module;
	runtime->sample_probes = probes;
}

/* In a launch our library has a ring, and its probes would tell of each block again. */
static bool is_of_a_launch(const struct mapping *mapping)
{
	return strstr(mapping->path, "/" PRELOAD_DIRECTORY_PREFIX);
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
		if (is_allocator) {
			runtime->own_malloc_address = mapping->span.start;
			runtime->own_malloc_code = mapping->span;
		}
		if (strcmp(mapping->path, "[vdso]") == 0)
			runtime->vdso = mapping->span;
		if (is_named(mapping, preload_names))
			runtime->preload = mapping->span;
		if ((is_allocator || is_named(mapping, support_names)) &&
		    supporters < MAX_SUPPORT_LIBRARIES)
			runtime->support[supporters++] = mapping->span;

		struct module module;
		bool worth_opening =
			is_program || is_named(mapping, libc_names) || is_allocator ||
			(is_named(mapping, preload_names) && !is_of_a_launch(mapping)) ||
			(!runtime->module.file && (thorough || is_named(mapping, python_names) ||
						   is_unexamined(finder, mapping)));
		if (!worth_opening || !elf_cache_open(finder->files, pid, NULL, mapping, &module))
			continue;
		add_segments(&module, mappings);
		if (is_program)
			*program = module;
		if (!interpreter_is_in(module.file))
			mark_examined(finder, mapping);
		else if (is_program || !runtime->module.file)
			runtime->module = module;
		if (!runtime->sampler.file && !is_of_a_launch(mapping))
			find_sampler(runtime, &module, is_named(mapping, preload_names));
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
	runtime->types.floating = variable_address("PyFloat_Type", module, program);
	runtime->types.tuple = variable_address("PyTuple_Type", module, program);
	runtime->types.list = variable_address("PyList_Type", module, program);
	runtime->types.dict = variable_address("PyDict_Type", module, program);

	find_pair(module, PROBE_GC_START, PROBE_GC_DONE, &runtime->collector_probes);
	find_pair(module, PROBE_IMPORT_START, PROBE_IMPORT_DONE, &runtime->import_probes);
}

/* Only a link in /proc/PID/map_files leads to a deleted library, and it takes more than ptrace. */
static enum runtime_search explain_absence(pid_t pid, GError **error)
{
	g_autoptr(GArray) mappings = proc_code_mappings(pid);
	for (guint i = 0; i < mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
		if (readers_wait_for(mapping)) {
			fail(error,
			     "cannot read %s, since its mount does not answer; mend the mount",
			     mapping->path);
			return RUNTIME_REFUSED;
		}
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

/* CPython looks only at the first character. */
static bool asks_for_jit(pid_t pid)
{
	g_auto(GStrv) environment = proc_read_strings(pid, "environ");
	const char *value = g_environ_getenv(environment, "PYTHON_JIT");
	return value && value[0] && value[0] != '0';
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

	runtime->jit_is_on = interpreter_has_jit(runtime->interpreter) && asks_for_jit(pid);

	struct module libc = runtime->libc.module;
	if (!libc.file)
		return program.file && elf_file_needs_loader(program.file) ? RUNTIME_LOADING
									   : RUNTIME_FOUND;
	SCOPED_FD int memory_fd = proc_open(pid, "mem", O_RDONLY);
	if (!libc_inspect(&runtime->libc, &libc, memory_fd))
		return RUNTIME_LOADING;
	runtime->large_request_probes = size_ladder_find(&runtime->libc);
	return RUNTIME_FOUND;
}

bool runtime_explain_no_python(pid_t pid, bool with_children, GError **error)
{
	g_autofree char *program = proc_readlink(pid, "exe");
	if (!program)
		return fail(error,
			    "process %d has exited or is a kernel thread; give the PID of a "
			    "running Python process",
			    pid);
	if (!with_children)
		return fail(error,
			    "process %d (%s) is not Python; give the PID of a Python process, or "
			    "leave out --no-children",
			    pid, program);
	return fail(error,
		    "process %d (%s) is not Python, and nor is any process under it; give the PID "
		    "of a Python process",
		    pid, program);
}

void runtime_retain(const struct runtime *runtime)
{
	elf_file_ref(runtime->module.file);
	elf_file_ref(runtime->libc.module.file);
	elf_file_ref(runtime->sampler.file);
}

void runtime_release(const struct runtime *runtime)
{
	elf_file_unref(runtime->module.file);
	elf_file_unref(runtime->libc.module.file);
	elf_file_unref(runtime->sampler.file);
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

struct bytecode_map runtime_bytecode_map(const struct runtime *runtime)
{
	const struct module *module = &runtime->module;
	struct bytecode_map map = bytecode_map_create(
		(struct span){ module->code.start - module->bias, module->code.end - module->bias },
		interpreter_bytecode_spans(runtime->interpreter),
		runtime->interpreter->version->calls_c);
	map.start += module->bias;
	return map;
}

bool runtime_is_interpreter(const struct runtime *runtime, uint64_t address)
{
	return span_has(runtime->module.code, address);
}

bool runtime_is_foreign(const struct runtime *runtime, uint64_t address)
{
	if (runtime_is_interpreter(runtime, address) ||
	    span_has(runtime->libc.module.code, address) || span_has(runtime->preload, address))
		return false;
	for (unsigned i = 0; i < MAX_SUPPORT_LIBRARIES; i++)
		if (span_has(runtime->support[i], address))
			return false;
	return true;
}

bool runtime_is_allocating(const struct runtime *runtime, uint64_t address)
{
	return span_has(runtime->libc.allocator_code, address) ||
	       span_has(runtime->own_malloc_code, address);
}

bool runtime_is_copying(const struct runtime *runtime, uint64_t address)
{
	return span_has(runtime->libc.copy_code[0], address) ||
	       span_has(runtime->libc.copy_code[1], address);
}

bool runtime_is_in_c_call(const struct runtime *runtime, const struct event *tick)
{
	/* The address alone cannot tell: `s += i` and `sum(range(n))` run the same helpers. */
	if (runtime_is_interpreter(runtime, tick->tick.ip) &&
	    interpreter_runs_bytecode_at(runtime->interpreter,
					 tick->tick.ip - runtime->module.bias))
		return false;
	return !(tick->flags & FLAG_HOLDS_GIL) ||
	       runtime->interpreter->version->calls_c[tick->opcode];
}
