#include "target/elf/machine_code.h"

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
#define MAX_COPY_INSTRUCTIONS 2048
#define MAX_COPY_THRESHOLD_BYTES (64U << 10)
#define MAX_FUNCTION_BYTES (4U << 20)
#define MAX_WRAPPER_BYTES 512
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
	return *bound > 0;
}

/* Where the two sides of a comparison of the size go on. */
struct size_test {
	uint64_t large_from; /* the least size that goes to `large` */
	uint64_t small, large;
};

static bool is_size_test(const struct instruction *at, uint64_t bound, struct size_test *test)
{
	ZydisMnemonic jump = at->decoded.mnemonic;
	bool taken = jump == ZYDIS_MNEMONIC_JNBE || jump == ZYDIS_MNEMONIC_JNB;
	bool strict = jump == ZYDIS_MNEMONIC_JNBE || jump == ZYDIS_MNEMONIC_JBE;
	*test = (struct size_test){ MIN(bound, UINT64_MAX - 1) + strict,
				    taken ? at->site.next : at->site.target,
				    taken ? at->site.target : at->site.next };
	return taken || strict || jump == ZYDIS_MNEMONIC_JB;
}

/*
 * Follows large sizes to the first branch that does not turn away only sizes we can do without,
 * and raises *min_bytes to match. If that branch tests the size too, it fills in *test.
 */
static bool follow_large(const struct code_reader *reader, uint64_t address, uint64_t *min_bytes,
			 struct probe_site *site, struct size_test *test)
{
	struct instruction at;
	uint64_t bound = 0;
	bool size_compared = false;
	for (int i = 0; i < MAX_COPY_PATH_INSTRUCTIONS && decode(reader, address, &at); i++) {
		if (!at.site.target) {
			if (transfers_control(&at) || writes(&at, ZYDIS_REGISTER_RDX))
				return false;
			if (at.decoded.cpu_flags &&
			    (at.decoded.cpu_flags->modified | at.decoded.cpu_flags->set_0 |
			     at.decoded.cpu_flags->set_1 | at.decoded.cpu_flags->undefined))
				size_compared = compares_size(reader, &at, &bound);
			address = at.site.next;
			continue;
		}
		*site = at.site;
		if (at.decoded.mnemonic == ZYDIS_MNEMONIC_JMP) {
			address = at.site.target;
		} else if (!size_compared || !is_size_test(&at, bound, test)) {
			*test = (struct size_test){ 0 };
			return true;
		} else if (bound > MAX_COPY_THRESHOLD_BYTES) {
			return true;
		} else {
			*min_bytes = MAX(*min_bytes, test->large_from);
			address = test->large;
		}
	}
	return false;
}

/* Whether a call that has passed one of the sites is sure to return before it meets one again. */
static bool are_met_once(const struct code_reader *reader, const struct copy_sites *found)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	uint64_t pending[2 * MAX_COPY_SITES + MAX_COPY_INSTRUCTIONS];
	size_t count = 0;
	for (unsigned i = 0; i < found->count; i++) {
		pending[count++] = found->sites[i].next;
		pending[count++] = found->sites[i].target;
	}
	while (count) {
		uint64_t address = pending[--count];
		if (!g_hash_table_add(seen, GSIZE_TO_POINTER(address)))
			continue;
		for (unsigned i = 0; i < found->count; i++)
			if (address == found->sites[i].address)
				return false;
		struct instruction at;
		if (g_hash_table_size(seen) > MAX_COPY_INSTRUCTIONS ||
		    !decode(reader, address, &at))
			return false;
		if (at.decoded.mnemonic == ZYDIS_MNEMONIC_RET)
			continue;
		if (at.site.target)
			pending[count++] = at.site.target;
		else if (at.decoded.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
			return false;
		if (at.decoded.mnemonic != ZYDIS_MNEMONIC_JMP)
			pending[count++] = at.site.next;
	}
	return true;
}

struct copy_sites sites_for_large_copies(const struct code_reader *reader, uint64_t entry)
{
	struct copy_sites one = { .count = 1, .min_bytes = MIN_COUNTED_COPY_BYTES };
	struct size_test test;
	if (!follow_large(reader, entry, &one.min_bytes, &one.sites[0], &test))
		return (struct copy_sites){ 1,
					    { site_near_entry(reader, entry) },
					    MIN_COUNTED_COPY_BYTES };
	if (!test.large_from)
		return one;

	/*
	 * We need both sides of this test. On AMD, glibc 2.40 and later first set apart copies of
	 * many megabytes, and only then the small ones, so a probe on each side avoids more.
	 */
	struct copy_sites two = { .count = 2, .min_bytes = one.min_bytes };
	struct size_test later;
	bool understood = follow_large(reader, test.small, &two.min_bytes, &two.sites[0], &later) &&
			  follow_large(reader, test.large, &two.min_bytes, &two.sites[1], &later);
	return understood && are_met_once(reader, &two) ? two : one;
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

static bool spoils_call(const struct instruction *at, unsigned arguments)
{
	static const ZydisRegister needed[] = { ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_RDI,
						ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDX,
						ZYDIS_REGISTER_R10 };
	for (unsigned i = 0; i <= arguments && i < G_N_ELEMENTS(needed); i++)
		if (writes(at, needed[i]))
			return true;
	return transfers_control(at);
}

bool site_after_system_call(const struct code_reader *reader, struct span function,
			    unsigned arguments, struct probe_site *site)
{
	if (function.end - function.start > MAX_WRAPPER_BYTES)
		return false;
	uint64_t targets[MAX_WRAPPER_BYTES];
	size_t count = 0;
	struct span after = { 0 }; /* the call, up to the site's end */
	struct instruction at = { .site.next = function.start };
	while (span_has(function, at.site.next)) {
		if (!decode(reader, at.site.next, &at))
			return false;
		targets[count++] = at.site.target;
		if (at.decoded.mnemonic == ZYDIS_MNEMONIC_SYSCALL) {
			if (after.start)
				return false;
			after.start = at.site.next;
		} else if (after.start && !after.end && at.site.target) {
			*site = at.site;
			after.end = at.site.next;
		} else if (after.start && !after.end && spoils_call(&at, arguments)) {
			return false;
		}
	}
	while (count && after.end)
		if (span_has(after, targets[--count]))
			return false;
	return after.end;
}

struct step {
	struct probe_site site;
	bool falls_through, jumps_anywhere;
};

static gint compare_addresses(gconstpointer address, gconstpointer step)
{
	uint64_t wanted = *(const uint64_t *)address;
	uint64_t found = ((const struct step *)step)->site.address;
	return (wanted > found) - (wanted < found);
}

/* It takes every call to return, so it errs towards true. */
static bool leads_back(const GArray *steps, struct probe_site start)
{
	g_autofree bool *seen = g_new0(bool, steps->len);
	g_autofree uint64_t *pending = g_new(uint64_t, 2 * steps->len + 2);
	size_t count = 0;
	pending[count++] = start.next;
	pending[count++] = start.target;
	const struct step *first = (const struct step *)steps->data;
	while (count) {
		const struct step *step = bsearch(&pending[--count], first, steps->len,
						  sizeof(*first), compare_addresses);
		if (!step || seen[step - first])
			continue;
		if (step->site.address == start.address || step->jumps_anywhere)
			return true;
		seen[step - first] = true;
		pending[count++] = step->site.target;
		pending[count++] = step->falls_through ? step->site.next : 0;
	}
	return false;
}

static const char *register_compared(const struct instruction *at, uint64_t constant)
{
	const ZydisDecodedOperand *left = &at->operands[0];
	const ZydisDecodedOperand *right = &at->operands[1];
	return at->decoded.mnemonic == ZYDIS_MNEMONIC_CMP &&
			       left->type == ZYDIS_OPERAND_TYPE_REGISTER && left->size == 64 &&
			       right->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
			       right->imm.value.u == constant
		       ? ZydisRegisterGetString(left->reg.value)
		       : NULL;
}

GArray *comparisons_with(const struct code_reader *reader, struct span function, uint64_t constant)
{
	GArray *found = g_array_new(FALSE, FALSE, sizeof(struct comparison));
	g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(struct step));
	const char *compared = NULL;
	struct instruction at = { .site.next = function.start };
	while (span_has(function, at.site.next) && decode(reader, at.site.next, &at)) {
		bool always_jumps = at.decoded.mnemonic == ZYDIS_MNEMONIC_JMP;
		struct step step = { at.site,
				     !always_jumps && at.decoded.mnemonic != ZYDIS_MNEMONIC_RET,
				     always_jumps && !at.site.target };
		g_array_append_val(steps, step);
		struct comparison comparison = { at.site, compared, false };
		if (compared && at.site.target && !always_jumps)
			g_array_append_val(found, comparison);
		compared = register_compared(&at, constant);
	}
	for (guint i = 0; i < found->len; i++) {
		struct comparison *comparison = &g_array_index(found, struct comparison, i);
		comparison->may_repeat = leads_back(steps, comparison->jump);
	}
	return found;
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

struct copy_sites sites_for_large_copies(const struct code_reader *reader, uint64_t entry)
{
	return (struct copy_sites){ 1, { site_near_entry(reader, entry) }, MIN_COUNTED_COPY_BYTES };
}

GArray *jumps_out_of(const struct code_reader *reader, struct span function)
{
	return g_array_new(FALSE, FALSE, sizeof(uint64_t));
}

bool site_after_system_call(const struct code_reader *reader, struct span function,
			    unsigned arguments, struct probe_site *site)
{
	return false;
}

GArray *comparisons_with(const struct code_reader *reader, struct span function, uint64_t constant)
{
	return g_array_new(FALSE, FALSE, sizeof(struct comparison));
}

bool frame_shape_at(const struct code_reader *reader, uint64_t address, struct frame_shape *shape)
{
	return false;
}

#endif
