/* Gives each code object an id, and sends its names and line table. */
#ifndef SCALENE_WALK_CODE_H
#define SCALENE_WALK_CODE_H

#include "walk_base.h"

/*
 * Finds the contents of one part of the code object in walk->code. Returns 0 on success.
 * Reads cost far more than bytes, so it takes the start of the contents along with the header.
 */
WALK_FUNCTION int walk_locate_part(struct walk *walk, int part)
{
	if (!walk)
		return -1;
	const struct py_layout *py = &walk->py;
	__u8 field = part == CODE_LINE_TABLE ? py->code_line_table
		     : part == CODE_NAME     ? py->code_name
					     : py->code_filename;
	__u64 object = FIELD64(walk->code, field);
	walk->object_span.start = object;
	walk->object_span.size = FINGERPRINT_BYTES;
	if (walk_read(walk, walk->object, FINGERPRINT_BYTES, object)) {
		walk->object_span.size = 0; /* it lies at the end of its mapping */
		if (walk_read(walk, walk->object,
			      part == CODE_LINE_TABLE ? py->bytes_data : py->str_ascii_data,
			      object))
			return -1;
	}

	__u64 length = FIELD64(walk->object, py->bytes_size);
	walk->part_address = object + py->bytes_data;
	walk->part.char_bytes = 1;
	if (part != CODE_LINE_TABLE) {
		__u32 state = FIELD32(walk->object, py->str_state) >> (py->str_kind_shift & 31);
		walk->part.char_bytes = state & STR_KIND_BITS;
		length = FIELD64(walk->object, py->str_length) * (state & STR_KIND_BITS);
		if (!(state & STR_IS_COMPACT))
			walk->part_address = walk_word(walk, object + py->str_compact_data);
		else if (state & STR_IS_ASCII)
			walk->part_address = object + py->str_ascii_data;
		else
			walk->part_address = object + py->str_compact_data;
	}
	if (length > MAX_CODE_PART_BYTES)
		return -1;
	walk->part.total = (__u32)length;
	return 0;
}

/* Mixes a part's length and its last bytes into walk->code_id. */
WALK_FUNCTION int walk_hash_part(struct walk *walk, int part)
{
	if (!walk || walk_locate_part(walk, part))
		return -1;
	__u64 total = walk->part.total;
	__u64 start = walk->part_address - walk->object_span.start;
	__u64 end = start + total;
	if (start > FINGERPRINT_BYTES || end > walk->object_span.size) {
		start = 0;
		end = total > FINGERPRINT_BYTES ? FINGERPRINT_BYTES : total;
		KEEP_BOUNDS(end);
		if (walk_read(walk, walk->object, (__u32)end & FINGERPRINT_BYTES,
			      walk->part_address + total - end))
			return -1;
	}
	KEEP_BOUNDS(end);
	FIELD64(walk->object, end & FINGERPRINT_BYTES) = 0;

	__u64 hash = walk_mix(walk->code_id, total);
	for (__u64 step = 0; step < FINGERPRINT_BYTES && start + step < end; step += 8)
		hash = walk_mix(hash, FIELD64(walk->object, (start + step) & FINGERPRINT_BYTES));
	walk->code_id = hash;
	return 0;
}

WALK_FUNCTION int walk_send_chunk(struct walk *walk)
{
	if (!walk)
		return WALK_STOP;
	struct code_part *part = &walk->part;
	part->unreadable = part->offset == 0 && walk_locate_part(walk, part->part);

	__u64 size = part->total - part->offset;
	KEEP_BOUNDS(size);
	if (size > CODE_CHUNK_BYTES)
		size = CODE_CHUNK_BYTES;
	if (part->unreadable ||
	    walk_read(walk, part->data, (__u32)size, walk->part_address + part->offset)) {
		part->unreadable = 1;
		size = 0;
	}
	part->size = (__u32)size;
	if (walk_send_part(walk, (__u32)size))
		return WALK_STOP;

	part->offset += (__u32)size;
	if (part->offset >= part->total) {
		part->offset = 0;
		part->part++;
	}
	if (part->part < CODE_PARTS && !part->unreadable)
		return WALK_CONTINUE;
	walk_code_sent(walk);
	return WALK_STOP;
}
WALK_LOOP(walk_send_chunk)

/* Copies out the code object in walk->code now: a module's body is freed as soon as it has run. */
WALK_INLINE void walk_send_code(struct walk *walk, __u64 address)
{
	struct code_part *part = &walk->part;
	part->kind = EVENT_CODE_PART;
	part->process = walk->event.process;
	part->id = walk->code_id;
	part->address = address;
	part->first_line = FIELD32(walk->code, walk->py.code_first_line);
	part->part = CODE_NAME;
	part->offset = 0;
	walk_send_chunk_loop(walk, CODE_PARTS * (MAX_CODE_PART_BYTES / CODE_CHUNK_BYTES + 1));
}

/* Before 3.12 only its contents identify a code object, and hashing them takes three more reads. */
WALK_INLINE void walk_identify_by_contents(struct walk *walk)
{
	const struct py_layout *py = &walk->py;
	__u64 header = walk_mix(walk->code_id, FIELD64(walk->code, py->code_name));
	header = walk_mix(header, FIELD64(walk->code, py->code_filename));
	header = walk_mix(header, FIELD64(walk->code, py->code_line_table));
	__u64 known = walk_recall(walk, header);
	if (known) {
		walk->code_id = known;
		return;
	}
	walk_hash_part(walk, CODE_NAME);
	walk_hash_part(walk, CODE_FILENAME);
	walk_hash_part(walk, CODE_LINE_TABLE);
	walk_remember(walk, header, walk->code_id);
}

/* Reads a code object into walk->code and sets walk->code_id. Returns 0 on success. */
WALK_FUNCTION int walk_identify_code(struct walk *walk, __u64 address)
{
	if (!walk)
		return -1;
	const struct py_layout *py = &walk->py;
	if (walk_read(walk, walk->code, py->code_bytes, address) ||
	    FIELD64(walk->code, py->object_type) != py->code_type)
		return -1;

	/* Addresses are reused at once, and so are those of the names and the line table. */
	__u64 id = walk_mix(walk_mix(0, address), FIELD32(walk->code, py->code_first_line));
	__u32 version = py->code_version ? FIELD32(walk->code, py->code_version) : 0;
	walk->code_id = walk_mix(id, version);
	if (!version)
		walk_identify_by_contents(walk);
	/* The salt comes last, so that code that has settled stays so in a forked child. */
	walk->code_id = FRAME_CODE_ID(walk_mix(walk->code_id, walk->salt));
	return 0;
}

#endif
