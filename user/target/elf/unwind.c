#include "target/elf/unwind.h"

#include <dwarf.h>
#include <stdlib.h>

#include "target/elf/machine_code.h"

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

struct rule {
	Dwarf_Frame *frame; /* from the file's tables */
	bool has_shape;     /* or else from its code */
	struct frame_shape shape;
};

static void rule_destroy(void *rule)
{
	free(((struct rule *)rule)->frame);
	g_free(rule);
}

static size_t read_code(void *file, uint64_t address, void *to, size_t size)
{
	return elf_file_read(file, address, to, size);
}

/* The result lasts until the next call. */
static const struct rule *rule_for(const struct unwinder *unwinder, const struct module *module)
{
	GHashTable *cache = elf_file_part(module->file, PART_UNWIND_RULES);
	if (!cache) {
		cache = g_hash_table_new_full(NULL, NULL, NULL, rule_destroy);
		elf_file_set_part(module->file, PART_UNWIND_RULES, cache,
				  (GDestroyNotify)g_hash_table_unref);
	}
	uint64_t ip = unwinder->registers.ip - module->bias;
	void *key = GSIZE_TO_POINTER(ip << 1 | unwinder->interrupted);
	struct rule *rule = g_hash_table_lookup(cache, key);
	if (rule)
		return rule;
	if (g_hash_table_size(cache) == MAX_CACHED_RULES)
		g_hash_table_remove_all(cache);
	rule = g_new0(struct rule, 1);
	g_hash_table_insert(cache, key, rule);
	if (dwarf_cfi_addrframe(elf_file_cfi(module->file),
				unwinder_address(unwinder) - module->bias, &rule->frame) != 0) {
		struct code_reader reader = { .read_code = read_code, .context = module->file };
		rule->has_shape = frame_shape_at(&reader, ip, &rule->shape);
	}
	return rule;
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

static enum unwind_step step_by_tables(struct unwinder *unwinder, Dwarf_Frame *rules)
{
	Dwarf_Op *ops = NULL;
	size_t count = 0;
	uint64_t frame_address = 0;
	if (dwarf_frame_cfa(rules, &ops, &count) != 0 ||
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

static enum unwind_step step_by_shape(struct unwinder *unwinder, const struct frame_shape *shape)
{
	struct native_registers *registers = &unwinder->registers;
	uint64_t base = shape->from_frame_pointer ? registers->fp : registers->sp;
	uint64_t slot = base + (uint64_t)shape->return_address;
	uint64_t fp_slot = base + (uint64_t)shape->saved_frame_pointer;
	uint64_t ip = 0;
	uint64_t fp = registers->fp;
	/* A slot below the stack pointer has yet to be pushed. */
	if (slot < registers->sp || !read_stack(unwinder, slot, &ip) ||
	    (shape->saves_frame_pointer && fp_slot >= registers->sp &&
	     !read_stack(unwinder, fp_slot, &fp)))
		return UNWIND_FAILED;
	*registers = (struct native_registers){ .ip = ip, .sp = slot + sizeof(ip), .fp = fp };
	unwinder->interrupted = false;
	return UNWIND_STEPPED;
}

enum unwind_step unwinder_step(struct unwinder *unwinder, const struct module *module)
{
	const struct rule *rule = rule_for(unwinder, module);
	if (rule->frame)
		return step_by_tables(unwinder, rule->frame);
	return rule->has_shape ? step_by_shape(unwinder, &rule->shape) : UNWIND_FAILED;
}
