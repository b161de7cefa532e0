#include "target/elf/libc.h"

#include <sys/syscall.h>

#include "target/elf/unwind.h"

#define MAX_LIBC_FRAMES 16
/* It is about 30 KB. Far more means that the linker has moved its functions apart. */
#define MAX_ALLOCATOR_BYTES (96 << 10)

static const struct {
	const char *name;
	enum allocator_call_kind kind;
} allocator_functions[] = {
	{ "malloc", CALL_MALLOC },          { "calloc", CALL_CALLOC },
	{ "realloc", CALL_REALLOC },        { "memalign", CALL_MEMALIGN },
	{ "aligned_alloc", CALL_MEMALIGN }, { "posix_memalign", CALL_POSIX_MEMALIGN },
	{ "valloc", CALL_MALLOC },          { "free", CALL_FREE },
};
G_STATIC_ASSERT(G_N_ELEMENTS(allocator_functions) <= MAX_PROBES);

static size_t read_code(void *context, uint64_t address, void *to, size_t size)
{
	const struct module *module = ((struct module_access *)context)->module;
	return span_has(module->code, address)
		       ? elf_file_read(module->file, address - module->bias, to, size)
		       : 0;
}

static bool read_word(void *context, uint64_t address, uint64_t *word)
{
	return memory_read(((struct module_access *)context)->memory_fd, address, word,
			   sizeof(*word));
}

struct code_reader module_reader(struct module_access *access)
{
	return (struct code_reader){ read_code, read_word, access };
}

bool libc_is_in(const struct elf_file *file)
{
	return elf_file_export(file, "__libc_start_main") && elf_file_export(file, "malloc");
}

bool probe_set_add(struct probe_set *set, const struct module *module, struct probe_site site,
		   uint64_t cookie)
{
	for (unsigned i = 0; i < set->count; i++)
		if (set->sites[i].address == site.address)
			return true; /* one function under two names */
	if (set->count == MAX_PROBES || !span_has(module->code, site.address) ||
	    !elf_file_offset(module->file, site.address - module->bias,
			     &set->file_offsets[set->count]))
		return false;
	set->sites[set->count] = site;
	set->cookies[set->count++] = cookie;
	return true;
}

/* Sets *entry to the function's code, or to 0 if it is unknown. False means "ask again". */
static bool find_copier(const struct module *module, int memory_fd, const char *name,
			uint64_t *entry)
{
	*entry = 0;
	const struct elf_symbol *symbol = elf_file_export(module->file, name);
	if (symbol && symbol->is_function)
		*entry = module->bias + symbol->span.start;
	uint64_t slot = symbol && symbol->is_resolver
				? elf_file_resolver_slot(module->file, symbol->span.start)
				: 0;
	if (!slot)
		return true;

	uint64_t chosen = 0;
	if (!memory_read(memory_fd, module->bias + slot, &chosen, sizeof(chosen)) ||
	    !span_has(module->code, chosen))
		return false;
	/* The slot is the target's to write, so the file must agree that a function starts there.
	 */
	if (elf_file_function_at(module->file, chosen - module->bias).start ==
	    chosen - module->bias)
		*entry = chosen;
	return true;
}

struct allocator_search {
	uint64_t malloc;
	struct span code;
};

static void narrow_to_allocator(const struct elf_symbol *symbol, void *context)
{
	static const char *const own_words[] = { "alloc", "free", "memalign", "mall", "morecore" };
	struct allocator_search *search = context;
	if (symbol->is_local || !span_has(search->code, symbol->span.start))
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(own_words); i++)
		if (strstr(symbol->name, own_words[i]))
			return;
	if (symbol->span.start < search->malloc)
		search->code.start = MIN(symbol->span.end, search->malloc);
	else
		search->code.end = symbol->span.start;
}

/*
 * glibc's allocator is one source file, most of whose functions have no names once it is stripped.
 * They lie between the exports of the files on each side.
 */
static struct span find_allocator_code(const struct module *module)
{
	struct allocator_search search = { elf_file_export(module->file, "malloc")->span.start,
					   { 0, UINT64_MAX } };
	elf_file_each_function(module->file, narrow_to_allocator, &search);
	if (search.code.end - search.code.start > MAX_ALLOCATOR_BYTES)
		return (struct span){ 0 };
	return (struct span){ module->bias + search.code.start, module->bias + search.code.end };
}

/* Returns an empty set unless all can be probed. Other libraries' allocators call the kernel
 * directly. */
static struct probe_set find_wrappers(const struct module *module, const struct code_reader *reader)
{
	static const struct {
		const char *name;
		long number;
		unsigned arguments; /* that are read */
	} calls[] = {
		{ "mmap", SYS_mmap, 4 },         { "munmap", SYS_munmap, 2 },
		{ "mremap", SYS_mremap, 3 },     { "brk", SYS_brk, 2 },
		{ "mprotect", SYS_mprotect, 3 }, { "madvise", SYS_madvise, 3 },
	};
	struct probe_set probes = { 0 };
	for (size_t i = 0; i < G_N_ELEMENTS(calls); i++) {
		const struct elf_symbol *symbol = elf_file_export(module->file, calls[i].name);
		struct probe_site site;
		if (!symbol || !symbol->is_function ||
		    !site_after_system_call(reader,
					    (struct span){ module->bias + symbol->span.start,
							   module->bias + symbol->span.end },
					    calls[i].arguments, &site) ||
		    !probe_set_add(&probes, module, site, (uint64_t)calls[i].number))
			return (struct probe_set){ 0 };
	}
	return probes;
}

bool libc_inspect(struct libc *libc, const struct module *module, int memory_fd)
{
	*libc = (struct libc){
		.module = *module,
		.is_glibc = elf_file_export(module->file, "gnu_get_libc_version") != NULL,
	};
	struct module_access access = { module, memory_fd };
	struct code_reader reader = module_reader(&access);

	static const char *const copiers[G_N_ELEMENTS(libc->copy_code)] = { "memcpy", "memmove" };
	for (size_t i = 0; i < G_N_ELEMENTS(copiers); i++) {
		uint64_t entry = 0;
		if (!find_copier(module, memory_fd, copiers[i], &entry))
			return false;
		if (!entry)
			continue;
		struct copy_sites found = sites_for_large_copies(&reader, entry);
		for (unsigned site = 0; site < found.count; site++)
			probe_set_add(&libc->copiers, module, found.sites[site], 0);
		libc->min_copy_bytes = MAX(libc->min_copy_bytes, found.min_bytes);

		/* A variant may run on into the code of its neighbour. */
		struct span last =
			elf_file_function_at(module->file, found.sites[0].address - module->bias);
		libc->copy_code[i] = (struct span){ MIN(entry, module->bias + last.start),
						    last.end ? module->bias + last.end : 0 };
	}

	if (libc->is_glibc && libc_is_in(module->file)) {
		libc->allocator_code = find_allocator_code(module);
		libc->wrappers = find_wrappers(module, &reader);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(allocator_functions); i++) {
		const struct elf_symbol *symbol =
			elf_file_export(module->file, allocator_functions[i].name);
		if (symbol && symbol->is_function)
			probe_set_add(&libc->allocators, module,
				      site_near_entry(&reader, module->bias + symbol->span.start),
				      allocator_functions[i].kind);
	}
	return true;
}

struct libc_caller libc_find_caller(const struct libc *libc, struct native_registers registers,
				    const __u64 *stack)
{
	struct unwinder unwinder = { registers, false, registers.sp, stack,
				     NATIVE_STACK_WORDS * sizeof(*stack) };
	unsigned frames = 0;
	for (; span_has(libc->module.code, unwinder.registers.ip); frames++)
		if (frames == MAX_LIBC_FRAMES ||
		    unwinder_step(&unwinder, &libc->module) != UNWIND_STEPPED)
			return (struct libc_caller){ .frames = frames + 1 };
	return (struct libc_caller){ unwinder.registers.ip, frames };
}
