#include "target/elf/size_ladder.h"

#include "target/elf/usdt.h"

/* Only sizes above the bound before, 0x29ff, are compared with this one. */
#define RUNG 0xafff
#define MAX_FUNCTIONS_TRIED 4

/*
 * _int_malloc has the ladder once for the request, and again in the loop that sorts free chunks.
 * Returns NULL for any other function, and if a compiler has arranged it otherwise.
 */
static const struct comparison *rung_for_requests(const GArray *rungs)
{
	const struct comparison *found = NULL;
	for (guint i = 0; i < rungs->len; i++) {
		const struct comparison *rung = &g_array_index(rungs, struct comparison, i);
		if (!rung->may_repeat && found)
			return NULL;
		found = rung->may_repeat ? found : rung;
	}
	return rungs->len > 1 ? found : NULL;
}

static void add_rung(struct probe_set *probes, const struct module *module,
		     const struct comparison *rung)
{
	g_autofree char *argument = g_strconcat("8@%", rung->register_name, NULL);
	uint64_t cookie = CALL_LARGE_REQUEST;
	if (usdt_add_places(argument, 1, &cookie))
		probe_set_add(probes, module, rung->jump, cookie);
}

struct probe_set size_ladder_find(const struct libc *libc)
{
	const struct module *module = &libc->module;
	struct module_access access = { module, -1 };
	struct code_reader reader = module_reader(&access);
	struct span all = libc->allocator_code;
	g_autofree char *code = g_malloc(all.end - all.start + 1);
	size_t size = reader.read_code(reader.context, all.start, code, all.end - all.start);

	/* The constant's bytes only say which functions are worth decoding. */
	const uint32_t constant = GUINT32_TO_LE(RUNG);
	struct probe_set probes = { 0 };
	size_t from = 0;
	for (int tried = 0; tried < MAX_FUNCTIONS_TRIED && !probes.count && from < size; tried++) {
		const char *hit = memmem(code + from, size - from, &constant, sizeof(constant));
		if (!hit)
			break;
		struct span function = elf_file_function_at(
			module->file, all.start + (uint64_t)(hit - code) - module->bias);
		function =
			(struct span){ module->bias + function.start, module->bias + function.end };
		if (function.start < all.start || function.end > all.end)
			break;
		g_autoptr(GArray) rungs = comparisons_with(&reader, function, RUNG);
		const struct comparison *rung = rung_for_requests(rungs);
		if (rung)
			add_rung(&probes, module, rung);
		from = function.end - all.start;
	}
	return probes;
}
