/* All that is read from an ELF file: symbols, the interpreter, probe sites and unwind rules. */
#include <fcntl.h>
#include <unistd.h>

#include "cpython/interpreter.h"
#include "fuzz.h"
#include "target/elf/symbols.h"
#include "target/elf/unwind.h"
#include "target/elf/usdt.h"

#define MAX_FUNCTIONS_TRIED 16

struct trial {
	struct module module;
	struct symbols *symbols;
	struct unwinder unwinder;
	unsigned tried;
};

static void try_function(const struct elf_symbol *symbol, void *context)
{
	struct trial *trial = context;
	if (trial->tried++ >= MAX_FUNCTIONS_TRIED)
		return;
	uint64_t addresses[] = { symbol->span.start, symbol->span.start + 9, symbol->span.end + 1 };
	for (size_t i = 0; i < G_N_ELEMENTS(addresses); i++) {
		uint64_t start = 0;
		g_autofree char *name = symbols_find(trial->symbols, addresses[i], &start);
		g_assert_true(start <= addresses[i] && (!name || g_utf8_validate(name, -1, NULL)));
		struct unwinder unwinder = trial->unwinder;
		unwinder.registers.ip = addresses[i] + trial->module.bias;
		unwinder_step(&unwinder, &trial->module);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct filesystem *filesystem;
	if (!filesystem)
		filesystem = filesystem_of(getpid());
	fuzz_memory(data, size);
	struct elf_file *file = elf_file_create(open(fuzz_file(data, size), O_RDONLY));
	struct mapping mapping = { .span = { 1 << 20, (1 << 20) + size } };
	struct trial trial = { .unwinder = { { .sp = 4096, .fp = 4160 }, true, 4096, data, size } };
	if (file && elf_file_place(file, &mapping, &trial.module)) {
		struct interpreter *interpreter = interpreter_create(file, NULL);
		if (interpreter)
			interpreter_runs_bytecode_at(interpreter, 0);
		interpreter_destroy(interpreter);

		struct libc libc;
		libc_inspect(&libc, &trial.module, -1);
		struct probe_set probes = { 0 };
		usdt_find(&trial.module, PROBE_GC_START, &probes);
		usdt_find(&trial.module, PROBE_OWN_SAMPLED_BLOCK, &probes);

		trial.symbols = symbols_create(file, "/nowhere/library.so", filesystem);
		elf_file_each_function(file, try_function, &trial);
		symbols_destroy(trial.symbols);
	}
	elf_file_unref(file);
	return 0;
}
