#include "target/usdt.h"

#include <elf.h>

#define STAPSDT_NOTE 3

struct note {
	uint64_t address, base, semaphore;
	char strings[]; /* provider, name and arguments */
};

/* Returns the offset in struct pt_regs of an argument such as "8@%rax", or -1. */
static int argument_place(const char *arguments)
{
	if (!g_str_has_prefix(arguments, "8@"))
		return -1;
	g_autofree char *operand = g_strndup(arguments + 2, strcspn(arguments + 2, " "));
#ifdef __x86_64__
	static const char *const registers[] = { "%r15", "%r14", "%r13", "%r12", "%rbp",
						 "%rbx", "%r11", "%r10", "%r9",  "%r8",
						 "%rax", "%rcx", "%rdx", "%rsi", "%rdi" };
	for (int i = 0; i < (int)G_N_ELEMENTS(registers); i++)
		if (strcmp(operand, registers[i]) == 0)
			return 8 * i;
#else
	guint64 number = 0;
	if (operand[0] == 'x' && g_ascii_string_to_unsigned(operand + 1, 10, 0, 30, &number, NULL))
		return 8 * (int)number;
#endif
	return -1;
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

bool usdt_find(const struct module *module, const char *name, enum interpreter_probe cookie,
	       bool wants_argument, struct probe_set *probes)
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
		if (strcmp(note->strings, "python") != 0 || strcmp(probe, name) != 0)
			continue;
		int place = wants_argument ? argument_place(probe + strlen(probe) + 1) : 0;
		if (place < 0 ||
		    !add_site(module, note, (uint64_t)place << PROBE_ARGUMENT_SHIFT | cookie,
			      probes))
			return false;
		found = true;
	}
	return found;
}
