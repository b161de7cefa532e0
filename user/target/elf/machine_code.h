/*
 * Reads machine code to choose where probes go. A probe in the middle of an instruction would
 * corrupt the target, so every address given out was decoded from a function's entry. Code that
 * is not understood, and all code but x86-64, gets the entry itself.
 */
#ifndef SCALENE_TARGET_ELF_MACHINE_CODE_H
#define SCALENE_TARGET_ELF_MACHINE_CODE_H

#include "util/util.h"

/* Gives access to a module's code and data by their addresses in the process. */
struct code_reader {
	size_t (*read_code)(void *context, uint64_t address, void *to, size_t size);
	bool (*read_word)(void *context, uint64_t address, uint64_t *word);
	void *context;
};

struct probe_site {
	uint64_t address;
	uint64_t next;   /* the following instruction */
	uint64_t target; /* where it may jump, or 0 */
};

/*
 * An instruction that every call reaches once, with its arguments and stack as at the entry.
 * It prefers one that the kernel emulates: single-stepping costs three times as much.
 */
struct probe_site site_near_entry(const struct code_reader *reader, uint64_t entry);

#define MAX_COPY_SITES 2

/* Each copy of min_bytes or more reaches exactly one of these, and most others reach none. */
struct copy_sites {
	unsigned count;
	struct probe_site sites[MAX_COPY_SITES];
	uint64_t min_bytes;
};
struct copy_sites sites_for_large_copies(const struct code_reader *reader, uint64_t entry);

/* Fails unless decoding from the function's entry shows an instruction at that address. */
bool site_at(const struct code_reader *reader, uint64_t entry, uint64_t address,
	     struct probe_site *site);

/*
 * An emulated instruction that follows a function's one system call, and that nothing else leads
 * to. The registers there still have its result, and so many of its arguments.
 */
bool site_after_system_call(const struct code_reader *reader, struct span function,
			    unsigned arguments, struct probe_site *site);

/* A conditional jump on how a whole register compares with a constant. */
struct comparison {
	struct probe_site jump;
	const char *register_name;
	bool may_repeat; /* in one call */
};
/* Returns an array of all those in a function. */
GArray *comparisons_with(const struct code_reader *reader, struct span function, uint64_t constant);

/* Whether a thread at this address is in the site's trap, or has only just left it. */
bool site_is_trapping(const struct probe_site *site, uint64_t ip);

/* Returns an array of uint64_t: the targets of the direct jumps that leave a function. */
GArray *jumps_out_of(const struct code_reader *reader, struct span function);

/* Where a frame keeps what its caller needs, in bytes above the stack or the frame pointer. */
struct frame_shape {
	bool from_frame_pointer;
	bool saves_frame_pointer;
	int64_t return_address, saved_frame_pointer;
};

/* For code with no unwind tables, such as musl: follows it from an instruction to a return. */
bool frame_shape_at(const struct code_reader *reader, uint64_t address, struct frame_shape *shape);

#endif
