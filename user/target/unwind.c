#include "target/unwind.h"

#include <dwarf.h>
#include <stdlib.h>

#ifdef __x86_64__
enum {
	DWARF_FP = 6,
	DWARF_SP = 7,
	DWARF_IP = 16
};
#define CODE_ADDRESS_MASK UINT64_MAX
#else
enum {
	DWARF_FP = 29,
	DWARF_SP = 31,
	DWARF_IP = 32
};
#define CODE_ADDRESS_MASK ((UINT64_C(1) << 48) - 1) /* the rest may be a signature */
#endif

#define MAX_CACHED_RULES 8192 /* for each file */
#define MAX_OPERATIONS 32

/* Returns the rules for an address in the file, or NULL. They last until the next call. */
static Dwarf_Frame *rules_at(struct elf_file *file, uint64_t address)
{
	GHashTable *cache = elf_file_part(file, PART_UNWIND_RULES);
	if (!cache) {
		cache = g_hash_table_new_full(NULL, NULL, NULL, free);
		elf_file_set_part(file, PART_UNWIND_RULES, cache,
				  (GDestroyNotify)g_hash_table_unref);
	}
	Dwarf_Frame *rules = NULL;
	if (g_hash_table_lookup_extended(cache, GSIZE_TO_POINTER(address), NULL, (void **)&rules))
		return rules;
	if (g_hash_table_size(cache) == MAX_CACHED_RULES)
		g_hash_table_remove_all(cache);
	if (dwarf_cfi_addrframe(elf_file_cfi(file), address, &rules) != 0)
		rules = NULL;
	g_hash_table_insert(cache, GSIZE_TO_POINTER(address), rules);
	return rules;
}

static bool read_stack(const struct unwinder *unwinder, uint64_t address, uint64_t *word)
{
	uint64_t offset = address - unwinder->stack_start;
	if (offset > unwinder->stack_bytes || unwinder->stack_bytes - offset < sizeof(*word))
		return false;
	memcpy(word, (const char *)unwinder->stack + offset, sizeof(*word));
	return true;
}

/* Sets *value for an operation that only pushes one. */
static bool operand(const struct unwinder *unwinder, const Dwarf_Op *op, uint64_t frame_address,
		    uint64_t *value)
{
	if (op->atom == DW_OP_call_frame_cfa) {
		*value = frame_address;
	} else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
		*value = op->atom - DW_OP_lit0;
	} else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts) {
		*value = op->number;
	} else if (op->atom == DW_OP_bregx ||
		   (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)) {
		uint64_t number =
			op->atom == DW_OP_bregx ? op->number : op->atom - DW_OP_breg0 + 0U;
		const struct native_registers *known = &unwinder->registers;
		if (number != DWARF_SP && number != DWARF_FP && number != DWARF_IP)
			return false;
		*value = number == DWARF_SP   ? known->sp
			 : number == DWARF_FP ? known->fp
					      : known->ip;
		*value += op->atom == DW_OP_bregx ? op->number2 : op->number;
	} else {
		return false;
	}
	return true;
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
	switch (atom) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left = right < 64 ? *left << right : 0;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	default:
		return false;
	}
}

/* Knows the operations that describe PLT stubs, signal frames and realigned stacks. */
static bool evaluate(const struct unwinder *unwinder, const Dwarf_Op *ops, size_t count,
		     uint64_t frame_address, uint64_t *result)
{
	uint64_t values[MAX_OPERATIONS];
	size_t depth = 0;
	if (count > MAX_OPERATIONS)
		return false;
	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		if (operand(unwinder, op, frame_address, &values[depth])) {
			depth++;
		} else if (depth && op->atom == DW_OP_plus_uconst) {
			values[depth - 1] += op->number;
		} else if (depth && op->atom == DW_OP_deref) {
			if (!read_stack(unwinder, values[depth - 1], &values[depth - 1]))
				return false;
		} else if (depth > 1 && combine(op->atom, &values[depth - 2], values[depth - 1])) {
			depth--;
		} else {
			return false;
		}
	}
	if (depth)
		*result = values[depth - 1];
	return depth;
}

/* Replaces *value with the caller's value of a register. UNWIND_OUTERMOST means it has none. */
static enum unwind_step restore(const struct unwinder *unwinder, Dwarf_Frame *rules, int number,
				uint64_t frame_address, __u64 *value)
{
	Dwarf_Op storage[3];
	Dwarf_Op *ops = NULL;
	size_t count = 0;
	if (dwarf_frame_register(rules, number, storage, &ops, &count) != 0)
		return UNWIND_FAILED;
	if (count == 0)
		return ops ? UNWIND_OUTERMOST : UNWIND_STEPPED;

	bool is_value = ops[count - 1].atom == DW_OP_stack_value;
	uint64_t result = 0;
	if (!evaluate(unwinder, ops, count - is_value, frame_address, &result))
		return UNWIND_FAILED;
	/* In an epilogue, the rule still names the slot of a register that has been popped. */
	if (!is_value && number == DWARF_FP && result < unwinder->registers.sp)
		return UNWIND_STEPPED;
	if (!is_value && !read_stack(unwinder, result, &result))
		return UNWIND_FAILED;
	*value = result;
	return UNWIND_STEPPED;
}

enum unwind_step unwinder_step(struct unwinder *unwinder, const struct module *module)
{
	Dwarf_Frame *rules = rules_at(module->file, unwinder_address(unwinder) - module->bias);
	Dwarf_Op *ops = NULL;
	size_t count = 0;
	uint64_t frame_address = 0;
	if (!rules || dwarf_frame_cfa(rules, &ops, &count) != 0 ||
	    !evaluate(unwinder, ops, count, 0, &frame_address))
		return UNWIND_FAILED;

	bool is_signal = false;
	int return_column = dwarf_frame_info(rules, NULL, NULL, &is_signal);
	struct native_registers caller = unwinder->registers;
	enum unwind_step step =
		restore(unwinder, rules, return_column, frame_address, &caller.link);
	if (step != UNWIND_STEPPED)
		return step;
	caller.sp = frame_address;
	caller.ip = caller.link & CODE_ADDRESS_MASK;
	if (restore(unwinder, rules, DWARF_FP, frame_address, &caller.fp) == UNWIND_FAILED ||
	    (!is_signal && caller.sp < unwinder->registers.sp) ||
	    (caller.sp == unwinder->registers.sp && caller.ip == unwinder->registers.ip))
		return UNWIND_FAILED;
	unwinder->registers = caller;
	unwinder->interrupted = is_signal;
	return UNWIND_STEPPED;
}
