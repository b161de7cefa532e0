#include "target/machine_code.h"

/* Smaller copies are not counted even where the probe sees them, so that figures compare. */
#define MIN_COUNTED_COPY_BYTES 2048

bool site_is_trapping(const struct probe_site *site, uint64_t ip)
{
	return (ip >= site->address && ip <= site->next) || (site->target && ip == site->target);
}

#ifdef __x86_64__

#include <Zydis/Zydis.h>

#define MAX_PROLOGUE_INSTRUCTIONS 8
#define MAX_COPY_PATH_INSTRUCTIONS 32
#define MAX_COPY_THRESHOLD_BYTES (64U << 10)
#define MAX_FUNCTION_BYTES (4U << 20)
#define MAX_RETURN_PATH_INSTRUCTIONS 512

struct instruction {
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	struct probe_site site;
};

static ZydisDecoder new_decoder(void)
{
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return decoder;
}

static uint64_t jump_target(const ZydisDecodedInstruction *decoded, uint64_t next)
{
	return decoded->raw.imm[0].is_relative && decoded->mnemonic != ZYDIS_MNEMONIC_CALL
		       ? next + (uint64_t)decoded->raw.imm[0].value.s
		       : 0;
}

static bool decode(const struct code_reader *reader, uint64_t address, struct instruction *out)
{
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	size_t size = reader->read_code(reader->context, address, bytes, sizeof(bytes));
	ZydisDecoder decoder = new_decoder();
	if (ZYAN_FAILED(
		    ZydisDecoderDecodeFull(&decoder, bytes, size, &out->decoded, out->operands)))
		return false;
	out->site.address = address;
	out->site.next = address + out->decoded.length;
	out->site.target = jump_target(&out->decoded, out->site.next);
	return true;
}

static bool writes(const struct instruction *instruction, ZydisRegister whole)
{
	for (int i = 0; i < instruction->decoded.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
		    ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64,
						     operand->reg.value) == whole)
			return true;
	}
	return false;
}

static bool transfers_control(const struct instruction *instruction)
{
	return writes(instruction, ZYDIS_REGISTER_RIP) ||
	       instruction->decoded.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE;
}

static bool is_emulated(const struct instruction *instruction)
{
	return instruction->site.target ||
	       (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_PUSH &&
		instruction->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER);
}

static struct probe_site entry_site(const struct code_reader *reader, uint64_t entry)
{
	struct instruction first;
	return decode(reader, entry, &first) ? first.site : (struct probe_site){ entry, entry, 0 };
}

struct probe_site site_near_entry(const struct code_reader *reader, uint64_t entry)
{
	struct instruction at;
	uint64_t address = entry;
	for (int i = 0; i < MAX_PROLOGUE_INSTRUCTIONS && decode(reader, address, &at); i++) {
		if (is_emulated(&at))
			return at.site;
		if (transfers_control(&at) || writes(&at, ZYDIS_REGISTER_RSP) ||
		    writes(&at, ZYDIS_REGISTER_RDI) || writes(&at, ZYDIS_REGISTER_RSI) ||
		    writes(&at, ZYDIS_REGISTER_RDX))
			break;
		address = at.site.next;
	}
	return entry_site(reader, entry);
}

bool site_at(const struct code_reader *reader, uint64_t entry, uint64_t address,
	     struct probe_site *site)
{
	struct instruction at = { .site.next = entry };
	while (address - entry < MAX_FUNCTION_BYTES && at.site.next <= address &&
	       decode(reader, at.site.next, &at))
		;
	*site = at.site;
	return at.site.address == address && at.site.next > address;
}

/* Whether this compares the size argument with a constant or with one of libc's tunables. */
static bool compares_size(const struct code_reader *reader, const struct instruction *at,
			  uint64_t *bound)
{
	const ZydisDecodedOperand *left = &at->operands[0];
	const ZydisDecodedOperand *right = &at->operands[1];
	if (at->decoded.mnemonic != ZYDIS_MNEMONIC_CMP ||
	    left->type != ZYDIS_OPERAND_TYPE_REGISTER || left->reg.value != ZYDIS_REGISTER_RDX)
		return false;
	if (right->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		*bound = right->imm.value.u;
	else if (right->type != ZYDIS_OPERAND_TYPE_MEMORY ||
		 right->mem.base != ZYDIS_REGISTER_RIP ||
		 !reader->read_word(reader->context,
				    at->site.next + (uint64_t)right->mem.disp.value, bound))
		return false;
	return *bound > 0 && *bound <= MAX_COPY_THRESHOLD_BYTES;
}

/* Follows the branch that a size above `bound` takes. Returns 0 if it is no size test. */
static uint64_t follow_large(const struct instruction *at, uint64_t bound, uint64_t *min_bytes)
{
	ZydisMnemonic jump = at->decoded.mnemonic;
	bool taken = jump == ZYDIS_MNEMONIC_JNBE || jump == ZYDIS_MNEMONIC_JNB;
	bool strict = jump == ZYDIS_MNEMONIC_JNBE || jump == ZYDIS_MNEMONIC_JBE;
	if (!taken && !strict && jump != ZYDIS_MNEMONIC_JB)
		return 0;
	*min_bytes = MAX(*min_bytes, bound + strict);
	return taken ? at->site.target : at->site.next;
}

struct probe_site site_for_large_copies(const struct code_reader *reader, uint64_t entry,
					uint64_t *min_bytes)
{
	struct instruction at;
	uint64_t address = entry;
	uint64_t bound = 0;
	bool size_compared = false;
	*min_bytes = MIN_COUNTED_COPY_BYTES;

	for (int i = 0; i < MAX_COPY_PATH_INSTRUCTIONS && decode(reader, address, &at); i++) {
		if (at.site.target) {
			if (at.decoded.mnemonic == ZYDIS_MNEMONIC_JMP)
				address = at.site.target;
			else
				address = size_compared ? follow_large(&at, bound, min_bytes) : 0;
			if (!address)
				return at.site;
			continue;
		}
		if (transfers_control(&at) || writes(&at, ZYDIS_REGISTER_RDX))
			break;
		if (at.decoded.cpu_flags &&
		    (at.decoded.cpu_flags->modified | at.decoded.cpu_flags->set_0 |
		     at.decoded.cpu_flags->set_1 | at.decoded.cpu_flags->undefined))
			size_compared = compares_size(reader, &at, &bound);
		address = at.site.next;
	}
	*min_bytes = MIN_COUNTED_COPY_BYTES;
	return site_near_entry(reader, entry);
}

GArray *jumps_out_of(const struct code_reader *reader, struct span function)
{
	GArray *targets = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	size_t size = MIN(function.end - function.start, MAX_FUNCTION_BYTES);
	g_autofree uint8_t *code = g_malloc(size + 1);
	size = reader->read_code(reader->context, function.start, code, size);

	ZydisDecoder decoder = new_decoder();
	ZydisDecodedInstruction decoded;
	for (size_t at = 0;
	     at < size && ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code + at,
								     size - at, &decoded));) {
		at += decoded.length;
		uint64_t target = jump_target(&decoded, function.start + at);
		if (target && !span_has(function, target))
			g_array_append_val(targets, target);
	}
	return targets;
}

/* One way through a function. shape.return_address is where the stack pointer has got to. */
struct return_path {
	uint64_t address;
	struct frame_shape shape;
	bool frame_pointer_changed;
};

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister which)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == which;
}

static bool reset_to_frame_pointer(struct return_path *path, int64_t offset)
{
	path->shape = (struct frame_shape){ .from_frame_pointer = true, .return_address = offset };
	return !path->frame_pointer_changed;
}

static void pop(struct frame_shape *shape, bool into_frame_pointer)
{
	if (into_frame_pointer) {
		shape->saves_frame_pointer = true;
		shape->saved_frame_pointer = shape->return_address;
	}
	shape->return_address += 8;
}

/* Returns false if the instruction moves the stack pointer in a way that is not understood. */
static bool follow_stack(const struct instruction *at, struct return_path *path)
{
	const ZydisDecodedOperand *to = &at->operands[0];
	const ZydisDecodedOperand *from = &at->operands[1];
	switch (at->decoded.mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		return true;
	case ZYDIS_MNEMONIC_PUSH:
		path->shape.return_address -= 8;
		return true;
	case ZYDIS_MNEMONIC_POP:
		pop(&path->shape, is_register(to, ZYDIS_REGISTER_RBP));
		return !is_register(to, ZYDIS_REGISTER_RSP);
	case ZYDIS_MNEMONIC_LEAVE:
		if (!reset_to_frame_pointer(path, 0))
			return false;
		pop(&path->shape, true);
		return true;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
		if (from->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
			return false;
		path->shape.return_address += at->decoded.mnemonic == ZYDIS_MNEMONIC_ADD
						      ? from->imm.value.s
						      : -from->imm.value.s;
		return true;
	case ZYDIS_MNEMONIC_LEA:
		return from->mem.base == ZYDIS_REGISTER_RBP && !from->mem.index &&
		       reset_to_frame_pointer(path, from->mem.disp.value);
	default:
		return false;
	}
}

/* A branch is taken only if the way past it fails: a call that never returns is usually there. */
bool frame_shape_at(const struct code_reader *reader, uint64_t address, struct frame_shape *shape)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	struct return_path paths[MAX_RETURN_PATH_INSTRUCTIONS + 1];
	size_t count = 0;
	paths[count++] = (struct return_path){ .address = address };
	while (count && g_hash_table_size(seen) < MAX_RETURN_PATH_INSTRUCTIONS) {
		struct return_path path = paths[--count];
		struct instruction at;
		if (!g_hash_table_add(seen, GSIZE_TO_POINTER(path.address)) ||
		    !decode(reader, path.address, &at))
			continue;
		ZydisMnemonic mnemonic = at.decoded.mnemonic;
		if (mnemonic == ZYDIS_MNEMONIC_RET) {
			*shape = path.shape;
			return shape->return_address >= 0;
		}
		if (writes(&at, ZYDIS_REGISTER_RSP) && !follow_stack(&at, &path))
			continue;
		path.frame_pointer_changed |= writes(&at, ZYDIS_REGISTER_RBP);
		path.address = at.site.target;
		if (at.site.target)
			paths[count++] = path;
		path.address = at.site.next;
		if (mnemonic != ZYDIS_MNEMONIC_JMP && mnemonic != ZYDIS_MNEMONIC_HLT &&
		    mnemonic != ZYDIS_MNEMONIC_UD2 && mnemonic != ZYDIS_MNEMONIC_INT3)
			paths[count++] = path;
	}
	return false;
}

#else

#define INSTRUCTION_BYTES 4

struct probe_site site_near_entry(const struct code_reader *reader, uint64_t entry)
{
	return (struct probe_site){ .address = entry, .next = entry + INSTRUCTION_BYTES };
}

bool site_at(const struct code_reader *reader, uint64_t entry, uint64_t address,
	     struct probe_site *site)
{
	*site = site_near_entry(reader, address);
	return address % INSTRUCTION_BYTES == 0;
}

struct probe_site site_for_large_copies(const struct code_reader *reader, uint64_t entry,
					uint64_t *min_bytes)
{
	*min_bytes = MIN_COUNTED_COPY_BYTES;
	return site_near_entry(reader, entry);
}

GArray *jumps_out_of(const struct code_reader *reader, struct span function)
{
	return g_array_new(FALSE, FALSE, sizeof(uint64_t));
}

bool frame_shape_at(const struct code_reader *reader, uint64_t address, struct frame_shape *shape)
{
	return false;
}

#endif
