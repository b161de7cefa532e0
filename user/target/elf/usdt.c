#include "target/elf/usdt.h"

#include <elf.h>

#define STAPSDT_NOTE 3

struct note {
	uint64_t address, base, semaphore;
	char strings[]; /* provider, name and arguments */
};

static const struct {
	const char *provider, *name;
	unsigned arguments; /* that are read */
} kinds[] = {
	[PROBE_GC_START] = { "python", "gc__start", 0 },
	[PROBE_GC_DONE] = { "python", "gc__done", 0 },
	[PROBE_IMPORT_START] = { "python", "import__find__load__start", 1 },
	[PROBE_IMPORT_DONE] = { "python", "import__find__load__done", 0 },
	[PROBE_SAMPLED_BLOCK] = { "otel_memory", "alloc", 3 },
	[PROBE_OWN_SAMPLED_BLOCK] = { "otel_memory", "alloc", 4 },
	[PROBE_OWN_MAPPING] = { "scalene_bpf", "mapping", 4 },
	[PROBE_SAMPLED_END] = { "otel_memory", "free", 1 },
};

/* Returns its word in struct pt_regs, or -1. */
static int register_index(const char *name)
{
#ifdef __x86_64__
	static const char *const registers[] = { "%r15", "%r14", "%r13", "%r12",
						 "%rbp", "%rbx", "%r11", "%r10",
						 "%r9",  "%r8",  "%rax", "%rcx",
						 "%rdx", "%rsi", "%rdi", [19] = "%rsp" };
	for (int i = 0; i < (int)G_N_ELEMENTS(registers); i++)
		if (g_strcmp0(name, registers[i]) == 0)
			return i;
#else
	guint64 number = 0;
	if (name[0] == 'x' && g_ascii_string_to_unsigned(name + 1, 10, 0, 30, &number, NULL))
		return (int)number;
#endif
	return -1;
}

/* Encodes an argument such as "8@%rax" or "-8@-24(%rbp)". Returns -1 for any other kind. */
static int argument_place(char *argument)
{
	argument += argument[0] == '-';
	if (!g_str_has_prefix(argument, "8@"))
		return -1;
	char *operand = argument + 2;
	long offset = strtol(operand, &argument, 10);
	if (argument[0] != '(' || !g_str_has_suffix(argument, ")"))
		return register_index(operand);
	argument[strlen(argument) - 1] = '\0';
	int index = register_index(argument + 1);
	long words = offset / 8;
	if (index < 0 || offset % 8 || words < -ARGUMENT_OFFSET_BIAS ||
	    words >= ARGUMENT_OFFSET_BIAS)
		return -1;
	return (int)(words + ARGUMENT_OFFSET_BIAS) << ARGUMENT_OFFSET_SHIFT |
	       ARGUMENT_IS_IN_MEMORY | index;
}

bool usdt_add_places(const char *text, unsigned count, uint64_t *cookie)
{
	g_auto(GStrv) arguments = g_strsplit(text, " ", (int)count + 1);
	for (unsigned i = 0; i < count; i++) {
		int place = arguments[i] ? argument_place(arguments[i]) : -1;
		if (place < 0)
			return false;
		*cookie |= (uint64_t)place << (PROBE_ARGUMENT_SHIFT + i * ARGUMENT_BITS);
	}
	return true;
}

static bool add_site(const struct module *module, const struct note *note, uint64_t cookie,
		     struct probe_set *probes)
{
	/* The note is only the file's word for it, so decode up to the address. */
	struct module_access access = { module, -1 };
	struct code_reader reader = module_reader(&access);
	struct span function = elf_file_function_at(module->file, note->address);
	struct probe_site site;
	unsigned index = probes->count;
	return index < MAX_PROBES && function.end &&
	       site_at(&reader, module->bias + function.start, module->bias + note->address,
		       &site) &&
	       (!note->semaphore || elf_file_offset(module->file, note->semaphore,
						    &probes->semaphore_offsets[index])) &&
	       probe_set_add(probes, module, site, cookie);
}

bool usdt_find(const struct module *module, enum usdt_probe kind, struct probe_set *probes)
{
	size_t size = 0;
	const char *notes = elf_file_section(module->file, ".note.stapsdt", &size);
	bool found = false;
	for (size_t at = 0; notes && at + sizeof(Elf64_Nhdr) <= size;) {
		Elf64_Nhdr header;
		memcpy(&header, notes + at, sizeof(header));
		size_t body = at + sizeof(header) + ((header.n_namesz + 3ULL) & ~3ULL);
		at = body + ((header.n_descsz + 3ULL) & ~3ULL);
		if (at > size || header.n_type != STAPSDT_NOTE ||
		    header.n_descsz < sizeof(struct note))
			continue;

		/* The copy is aligned, and ends all three strings whatever the file holds. */
		g_autofree struct note *note = g_malloc0(header.n_descsz + 3ULL);
		memcpy(note, notes + body, header.n_descsz);
		const char *probe = note->strings + strlen(note->strings) + 1;
		if (strcmp(note->strings, kinds[kind].provider) != 0 ||
		    strcmp(probe, kinds[kind].name) != 0)
			continue;
		uint64_t cookie = kind;
		if (!usdt_add_places(probe + strlen(probe) + 1, kinds[kind].arguments, &cookie) ||
		    !add_site(module, note, cookie, probes))
			return false;
		found = true;
	}
	return found;
}
