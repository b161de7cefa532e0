#include "target/elf/native.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "target/elf/compiled_names.h"
#include "target/elf/symbols.h"
#include "target/elf/unwind.h"

#define MAX_CACHED_ADDRESSES 65536 /* for each file */

/* The mappings are read again when their age is this many times what reading them cost. */
enum patience {
	FOR_UNKNOWN_LEAF = 10,
	FOR_UNKNOWN_CALLER = 100, /* which may be a mere misreading of the stack */
	FOR_KNOWN_CODE = 2000,    /* another library may have taken its place */
};

struct native_catalog {
	struct elf_cache *files;
	struct elf_file *vdso; /* or NULL */
	GStringChunk *texts;
	GHashTable *functions; /* a set of struct native_function */
	struct native_function *unknown, *overflow;
};

/* What is known of a file's functions. */
struct library {
	struct symbols *symbols;
	GHashTable *functions; /* address -> struct native_function */
};

struct region {
	struct mapping mapping;
	bool opened;
	struct module module;          /* its file is NULL unless this is a readable ELF file */
	struct native_function *whole; /* stands for all of it if it is not */
};

struct native_process {
	struct native_catalog *catalog;
	pid_t pid;
	struct filesystem *filesystem;
	struct eval_loop eval_loop;
	GArray *regions; /* struct region, by address; forks share it until they read their own */
	int64_t read_ns, read_cost_ns;
};

static guint hash_function(const void *data)
{
	const struct native_function *function = data;
	return g_str_hash(function->library) ^ g_int64_hash(&function->offset);
}

static gboolean same_function(const void *left, const void *right)
{
	const struct native_function *first = left;
	const struct native_function *second = right;
	return first->offset == second->offset && first->in_eval_loop == second->in_eval_loop &&
	       strcmp(first->name, second->name) == 0 &&
	       strcmp(first->library, second->library) == 0;
}

static struct native_function *intern(struct native_catalog *catalog, struct native_function wanted)
{
	struct native_function *function = g_hash_table_lookup(catalog->functions, &wanted);
	if (function)
		return function;
	if (g_hash_table_size(catalog->functions) >= MAX_NATIVE_FUNCTIONS && !wanted.in_eval_loop)
		return catalog->overflow;
	wanted.library = g_string_chunk_insert_const(catalog->texts, wanted.library);
	wanted.name = g_string_chunk_insert(catalog->texts, wanted.name);
	function = g_memdup2(&wanted, sizeof(wanted));
	g_hash_table_add(catalog->functions, function);
	return function;
}

static struct native_function *intern_label(struct native_catalog *catalog, const char *library,
					    const char *name)
{
	return intern(catalog, (struct native_function){ .library = library, .name = name });
}

/* Every 64-bit process has the same vdso as we have. */
static struct elf_file *open_vdso(void)
{
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	if (!image)
		return NULL;
	size_t size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
	int fd = memfd_create("vdso", MFD_CLOEXEC);
	if (fd >= 0 && write(fd, image, size) != (ssize_t)size)
		close_fd(&fd);
	return elf_file_create(fd);
}

struct native_catalog *native_catalog_create(struct elf_cache *files)
{
	struct native_catalog *catalog = g_new0(struct native_catalog, 1);
	catalog->files = files;
	catalog->vdso = open_vdso();
	catalog->texts = g_string_chunk_new(4096);
	catalog->functions = g_hash_table_new_full(hash_function, same_function, g_free, NULL);
	catalog->unknown = intern_label(catalog, "[unknown]", "[unknown code]");
	catalog->overflow = intern_label(catalog, "[unknown]", "[other native code]");
	return catalog;
}

void native_catalog_destroy(struct native_catalog *catalog)
{
	elf_file_unref(catalog->vdso);
	g_hash_table_unref(catalog->functions);
	g_string_chunk_free(catalog->texts);
	g_free(catalog);
}

static void region_clear(void *data)
{
	struct region *region = data;
	elf_file_unref(region->module.file);
	g_free(region->mapping.path);
}

static struct region *region_at(const GArray *regions, uint64_t address)
{
	G_STATIC_ASSERT(offsetof(struct region, mapping.span) == 0);
	return spans_find(regions, address);
}

static const struct region *same_region(const GArray *regions, const struct mapping *mapping)
{
	const struct region *region = region_at(regions, mapping->span.start);
	return region && region->mapping.span.start == mapping->span.start &&
			       region->mapping.file_offset == mapping->file_offset &&
			       region->mapping.device == mapping->device &&
			       region->mapping.inode == mapping->inode
		       ? region
		       : NULL;
}

static const struct region *region_named(const GArray *regions, const char *text)
{
	for (guint i = regions->len; i--;)
		if (strstr(g_array_index(regions, struct region, i).mapping.path, text))
			return &g_array_index(regions, struct region, i);
	return NULL;
}

static uint64_t vdso_address(const GArray *regions)
{
	const struct region *vdso = region_named(regions, "[vdso]");
	return vdso ? vdso->mapping.span.start : 0;
}

static void read_regions(struct native_process *process)
{
	int64_t start_ns = thread_cpu_ns();
	g_autoptr(GArray) mappings = proc_code_mappings(process->pid);
	g_autoptr(GArray) old = process->regions;
	GArray *regions = g_array_sized_new(FALSE, FALSE, sizeof(struct region), mappings->len);
	g_array_set_clear_func(regions, region_clear);
	for (guint i = 0; i < mappings->len; i++) {
		struct region region = { .mapping = g_array_index(mappings, struct mapping, i) };
		region.mapping.path = g_strdup(region.mapping.path);
		const struct region *known = old ? same_region(old, &region.mapping) : NULL;
		if (known && known->module.file) {
			region.opened = true;
			region.module = known->module;
			elf_file_ref(region.module.file);
		}
		g_array_append_val(regions, region);
	}
	/* If the process has gone or runs another program, its last samples need the old ones. */
	if (old && old->len && (!regions->len || vdso_address(regions) != vdso_address(old))) {
		g_array_unref(regions);
		regions = g_steal_pointer(&old);
	}
	process->regions = regions;
	process->read_ns = now_ns();
	process->read_cost_ns = thread_cpu_ns() - start_ns;
}

static bool refresh(struct native_process *process, enum patience patience)
{
	bool due = now_ns() - process->read_ns > patience * process->read_cost_ns;
	if (due)
		read_regions(process);
	return due;
}

static struct native_process *copy_process(const struct native_process *model, pid_t pid)
{
	struct native_process *process = g_memdup2(model, sizeof(*model));
	process->pid = pid;
	filesystem_ref(process->filesystem);
	elf_file_ref(process->eval_loop.file);
	return process;
}

struct native_process *native_process_create(struct native_catalog *catalog, pid_t pid,
					     struct filesystem *filesystem,
					     struct eval_loop eval_loop)
{
	struct native_process model = { .catalog = catalog,
					.filesystem = filesystem,
					.eval_loop = eval_loop };
	struct native_process *process = copy_process(&model, pid);
	read_regions(process);
	return process;
}

struct native_process *native_process_fork(struct native_process *parent, pid_t pid)
{
	/* Or each child of an idle parent would find them old, and read its own. */
	refresh(parent, FOR_KNOWN_CODE);
	g_array_ref(parent->regions);
	return copy_process(parent, pid);
}

void native_process_destroy(struct native_process *process)
{
	if (!process)
		return;
	g_array_unref(process->regions);
	elf_file_unref(process->eval_loop.file);
	filesystem_unref(process->filesystem);
	g_free(process);
}

bool native_process_has_library(struct native_process *process, const char *text)
{
	refresh(process, FOR_KNOWN_CODE);
	return region_named(process->regions, text);
}

static char *library_path(const struct mapping *mapping)
{
	char *path = g_utf8_make_valid(mapping->path[0] ? mapping->path : "[anonymous]", -1);
	if (g_str_has_suffix(path, DELETED_SUFFIX))
		path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';
	return path;
}

static void open_region(struct native_process *process, struct region *region)
{
	struct native_catalog *catalog = process->catalog;
	const struct mapping *mapping = &region->mapping;
	region->opened = true;
	errno = 0;
	if (strcmp(mapping->path, "[vdso]") == 0
		    ? catalog->vdso && elf_file_place(catalog->vdso, mapping, &region->module)
		    : elf_cache_open(catalog->files, process->pid, process->filesystem, mapping,
				     &region->module)) {
		elf_file_ref(region->module.file);
		return;
	}
	/* A slow mount may yet answer. Until then, its library stands for all of its functions. */
	region->opened = errno != ETIMEDOUT;
	g_autofree char *path = library_path(mapping);
	g_autofree char *name = g_path_get_basename(path);
	region->whole = intern_label(catalog, path, mapping->path[0] ? name : "[anonymous code]");
}

/* The result lasts until the next call. */
static struct region *find_region(struct native_process *process, uint64_t address,
				  enum patience patience)
{
	struct region *region = region_at(process->regions, address);
	if (!region && refresh(process, patience))
		region = region_at(process->regions, address);
	if (region && !region->opened)
		open_region(process, region);
	return region;
}

static void library_destroy(void *data)
{
	struct library *library = data;
	symbols_destroy(library->symbols);
	g_hash_table_unref(library->functions);
	g_free(library);
}

static struct library *library_of(const struct native_process *process, const struct region *region)
{
	struct elf_file *file = region->module.file;
	struct library *library = elf_file_part(file, PART_FUNCTIONS);
	if (!library) {
		library = g_new(struct library, 1);
		library->symbols = symbols_create(file, region->mapping.path, process->filesystem);
		library->functions = g_hash_table_new(NULL, NULL);
		elf_file_set_part(file, PART_FUNCTIONS, library, library_destroy);
	}
	return library;
}

static struct native_function *function_in(struct native_process *process,
					   const struct region *region, uint64_t address)
{
	if (!region->module.file)
		return region->whole;
	address -= region->module.bias;
	struct library *library = library_of(process, region);
	struct native_function *function =
		g_hash_table_lookup(library->functions, GSIZE_TO_POINTER(address));
	if (function)
		return function;

	uint64_t start = 0;
	g_autofree char *path = library_path(&region->mapping);
	g_autofree char *name = symbols_find(library->symbols, address, &start);
	g_autofree char *in_python = name ? compiled_name(name) : NULL;
	if (!name) {
		g_autofree char *file_name = g_path_get_basename(path);
		name = g_strdup_printf("%s+0x%" PRIx64, file_name, start);
	}
	bool in_eval_loop = region->module.file == process->eval_loop.file &&
			    spans_find(process->eval_loop.spans, address);
	function = intern(process->catalog,
			  (struct native_function){ path, in_python ? in_python : name, start,
						    in_eval_loop, in_python != NULL, NULL });
	if (g_hash_table_size(library->functions) == MAX_CACHED_ADDRESSES)
		g_hash_table_remove_all(library->functions);
	g_hash_table_insert(library->functions, GSIZE_TO_POINTER(address), function);
	return function;
}

struct native_function *native_function_at(struct native_process *process, uint64_t address)
{
	refresh(process, FOR_KNOWN_CODE);
	const struct region *region = find_region(process, address, FOR_UNKNOWN_LEAF);
	return region ? function_in(process, region, address) : process->catalog->unknown;
}

/* A compiled function is entered through others of the same name, which unpack its arguments. */
static bool wraps(const struct native_function *caller, const struct native_function *callee)
{
	return caller->is_compiled && caller != callee && strcmp(caller->name, callee->name) == 0;
}

void native_unwind(struct native_process *process, struct native_registers registers,
		   const void *copy, size_t size, struct native_stack *stack)
{
	struct unwinder unwinder = { registers, true, registers.sp, copy, size };
	enum unwind_step step = UNWIND_STEPPED;
	refresh(process, FOR_KNOWN_CODE);
	stack->depth = 0;
	for (unsigned steps = 0; step == UNWIND_STEPPED && steps <= 4 * MAX_NATIVE_FRAMES;
	     steps++) {
		uint64_t address = unwinder_address(&unwinder);
		const struct region *region = find_region(
			process, address, stack->depth ? FOR_UNKNOWN_CALLER : FOR_UNKNOWN_LEAF);
		/* Our return probe puts the address of its own page in place of the caller's. */
		if (stack->depth && (!region || strcmp(region->mapping.path, "[uprobes]") == 0))
			break;
		struct native_function *function =
			region ? function_in(process, region, address) : process->catalog->unknown;
		if (function->in_eval_loop)
			step = UNWIND_OUTERMOST;
		if (function->in_eval_loop || stack->depth == MAX_NATIVE_FRAMES)
			break;
		if (!stack->depth || !wraps(function, stack->frames[stack->depth - 1]))
			stack->frames[stack->depth++] = function;
		step = region && region->module.file ? unwinder_step(&unwinder, &region->module)
						     : UNWIND_FAILED;
	}
	stack->complete = step == UNWIND_OUTERMOST;
}
