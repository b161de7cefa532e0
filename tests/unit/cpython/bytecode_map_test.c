#include <criterion/criterion.h>

#include "cpython/bytecode_map.h"

#define CODE ((struct span){ 0x1000, 0x100000 })
#define HANDLERS 0x20000
#define HANDLER_COUNT 230
#define HANDLER_STRIDE 0x100ULL

enum {
	OPCODE_ADD = 1,
	OPCODE_CALL = 200
};

static struct span function_at(uint64_t start, uint64_t bytes)
{
	return (struct span){ start, start + bytes };
}

/* A tail-call build: a stub of a loop, small helpers here and there, and a function per opcode. */
static struct bytecode_map tail_call_map(void)
{
	g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(struct span));
	for (uint64_t i = 0; i < 3ULL * LOOP_SPANS; i++) {
		struct span helper = function_at(CODE.start + i * 0x800, 0x80);
		g_array_append_val(functions, helper);
	}
	for (uint64_t i = 0; i < HANDLER_COUNT; i++) {
		struct span handler =
			function_at(HANDLERS + i * HANDLER_STRIDE, HANDLER_STRIDE - i % 16);
		g_array_append_val(functions, handler);
	}
	bool calls_c[256] = { [OPCODE_CALL] = true };
	return bytecode_map_create(CODE, functions, calls_c);
}

static bool copies_c_stack(const struct bytecode_map *map, uint64_t ip, uint8_t opcode,
			   uint16_t flags)
{
	struct event tick = { .opcode = opcode, .flags = flags, .tick.ip = ip };
	return !tick_runs_bytecode(&tick, map);
}

Test(bytecode_map, a_tick_in_any_opcodes_function_copies_no_c_stack)
{
	struct bytecode_map map = tail_call_map();
	for (uint64_t i = 0; i < HANDLER_COUNT; i++)
		cr_expect_not(copies_c_stack(&map, HANDLERS + i * HANDLER_STRIDE + 8, OPCODE_CALL,
					     FLAG_HOLDS_GIL));
}

Test(bytecode_map, elsewhere_in_the_interpreter_the_opcode_and_the_gil_decide)
{
	struct bytecode_map map = tail_call_map();
	uint64_t beyond = HANDLERS + HANDLER_COUNT * HANDLER_STRIDE;
	cr_expect_not(copies_c_stack(&map, beyond, OPCODE_ADD, FLAG_HOLDS_GIL));
	cr_expect(copies_c_stack(&map, beyond, OPCODE_CALL, FLAG_HOLDS_GIL));
	cr_expect(copies_c_stack(&map, beyond, OPCODE_ADD, 0));
}

Test(bytecode_map, outside_it_only_the_jits_code_is_bytecode)
{
	struct bytecode_map map = tail_call_map();
	cr_expect(copies_c_stack(&map, CODE.end, OPCODE_ADD, FLAG_HOLDS_GIL));
	cr_expect(copies_c_stack(&map, CODE.start - 1, OPCODE_ADD, FLAG_HOLDS_GIL));
	cr_expect_not(
		copies_c_stack(&map, CODE.end, OPCODE_ADD, FLAG_HOLDS_GIL | FLAG_IN_JIT_CODE));
}
