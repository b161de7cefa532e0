#include "target/libc.h"

#include <dwarf.h>
#include <stdlib.h>

#ifdef __x86_64__
enum {
	DWARF_FP = 6,
	DWARF_SP = 7
};
#else
enum {
	DWARF_FP = 29,
	DWARF_SP = 31
};
#endif

#define MAX_LIBC_FRAMES 16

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
		uint64_t min_bytes = 0;
		struct probe_site site = site_for_large_copies(&reader, entry, &min_bytes);
		probe_set_add(&libc->copiers, module, site, 0);
		libc->min_copy_bytes = MAX(libc->min_copy_bytes, min_bytes);

		/* A variant may run on into the code of its neighbour. */
		struct span last = elf_file_function_at(module->file, site.address - module->bias);
		libc->copy_code[i] = (struct span){ MIN(entry, module->bias + last.start),
						    last.end ? module->bias + last.end : 0 };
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

struct stack_copy {
	uint64_t base;
	const __u64 *words;
};

/* Replaces *value with the caller's value of a register, if this frame saved it. */
static bool restore(Dwarf_Frame *frame, int number, uint64_t frame_address,
		    const struct stack_copy *stack, __u64 *value)
{
	Dwarf_Op storage[3];
	Dwarf_Op *rule = NULL;
	size_t length = 0;
	if (dwarf_frame_register(frame, number, storage, &rule, &length) != 0)
		return false;
	if (length == 0)
		return true;
	if (rule[0].atom != DW_OP_call_frame_cfa || length > 2 ||
	    (length == 2 && rule[1].atom != DW_OP_plus_uconst))
		return false;
	uint64_t index = (frame_address + (length == 2 ? rule[1].number : 0) - stack->base) / 8;
	if (index >= NATIVE_STACK_WORDS)
		return false;
	*value = stack->words[index];
	return true;
}

static bool step_out(Dwarf_Frame *frame, const struct stack_copy *stack,
		     struct native_registers *registers)
{
	Dwarf_Op *rule = NULL;
	size_t length = 0;
	if (dwarf_frame_cfa(frame, &rule, &length) != 0 || length != 1 ||
	    rule->atom != DW_OP_bregx || (rule->number != DWARF_SP && rule->number != DWARF_FP))
		return false;
	registers->sp = (rule->number == DWARF_SP ? registers->sp : registers->fp) + rule->number2;
	int return_column = dwarf_frame_info(frame, NULL, NULL, NULL);
	if (!restore(frame, return_column, registers->sp, stack, &registers->link) ||
	    !restore(frame, DWARF_FP, registers->sp, stack, &registers->fp))
		return false;
	registers->ip = registers->link;
	return true;
}

struct libc_caller libc_find_caller(const struct libc *libc, struct native_registers registers,
				    const __u64 *stack)
{
	const struct module *module = &libc->module;
	Dwarf_CFI *cfi = module->file ? elf_file_cfi(module->file) : NULL;
	struct stack_copy copy = { registers.sp, stack };
	unsigned frames = 0;
	for (; span_has(module->code, registers.ip); frames++) {
		Dwarf_Frame *frame = NULL;
		/* The address follows a call or system call, which may end its function. */
		bool stepped =
			cfi && frames < MAX_LIBC_FRAMES &&
			dwarf_cfi_addrframe(cfi, registers.ip - module->bias - 1, &frame) == 0 &&
			step_out(frame, &copy, &registers);
		free(frame);
		if (!stepped)
			return (struct libc_caller){ .frames = frames + 1 };
	}
	return (struct libc_caller){ registers.ip, frames };
}
