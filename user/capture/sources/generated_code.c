#include "capture/sources/generated_code.h"

#include "capture/sources/source.h"
#include "cpython/trampoline.h"

#define SMALLEST_PAGE_BYTES 4096
#define MAX_TRAMPOLINE_PAGES 65536

struct generated_code {
	bool runs_jit;                /* a sample has shown that it does */
	GHashTable *trampoline_pages; /* a set; NULL until a tick has fallen in one */
};

static void generated_code_clear(void *state)
{
	g_clear_pointer(&((struct generated_code *)state)->trampoline_pages, g_hash_table_unref);
}

static const struct state_type generated_type = { sizeof(struct generated_code),
						  generated_code_clear, 0 };

static struct generated_code *generated_of(struct process *process)
{
	return states_get(&process->states, &generated_type);
}

void generated_code_observe(struct process *process, const struct event *sample)
{
	/* A walk from user space has no address that could show it. */
	if (sample->flags & (FLAG_MET_EXECUTOR | FLAG_IN_JIT_CODE) ||
	    (process->context->from_user_space && process->runtime.jit_is_on))
		generated_of(process)->runs_jit = true;
}

/* Trampolines have their pages to themselves, and the last ticks come when the process is gone. */
static bool is_trampoline(struct process *process, uint64_t ip)
{
	struct generated_code *generated = generated_of(process);
	void *page = GSIZE_TO_POINTER(ip / SMALLEST_PAGE_BYTES);
	if (generated->trampoline_pages && g_hash_table_contains(generated->trampoline_pages, page))
		return true;
	SCOPED_FD int memory_fd = process_open_memory(process);
	if (!trampoline_is_at(memory_fd, ip))
		return false;
	if (!generated->trampoline_pages)
		generated->trampoline_pages = g_hash_table_new(NULL, NULL);
	if (g_hash_table_size(generated->trampoline_pages) < MAX_TRAMPOLINE_PAGES)
		g_hash_table_add(generated->trampoline_pages, page);
	return true;
}

/* From 3.15 the interpreter names such memory, where the kernel lets it. */
static bool is_in_no_file(struct process *process, uint64_t ip)
{
	const char *library = native_function_at(process->native, ip)->library;
	return library[0] == '[' && strcmp(library, "[vdso]") != 0;
}

bool generated_code_is_interpreters(struct process *process, const struct event *tick)
{
	const struct runtime *runtime = &process->runtime;
	if (tick->flags & FLAG_IN_JIT_CODE)
		return true;
	if (!(tick->flags & FLAG_HOLDS_GIL) || !is_in_no_file(process, tick->tick.ip))
		return false;
	if (is_trampoline(process, tick->tick.ip))
		return true;
	/* 3.13 does not say which executor runs. Other compilers' code is entered by a call. */
	if (runtime->layout.tstate_executor || !interpreter_has_jit(runtime->interpreter))
		return false;
	generated_of(process)->runs_jit |= !runtime->interpreter->version->calls_c[tick->opcode];
	return generated_of(process)->runs_jit;
}

static void inherit(struct process *child, struct process *parent)
{
	generated_of(child)->runs_jit = generated_of(parent)->runs_jit;
}

static void conclude(struct process *process, struct profile *remarks,
		     struct corrections *corrections)
{
	if (generated_of(process)->runs_jit)
		profile_add_note(remarks,
				 "CPython's JIT is on. Compiled code reports its position late, so "
				 "functions are right but time may move between their lines. "
				 "PYTHON_JIT=0 turns it off.");
}

const struct source generated_code_source = { .inherit = inherit, .conclude = conclude };
