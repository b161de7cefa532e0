/* Steps from a native frame to its caller's, with a copy of the stack. */
#ifndef SCALENE_TARGET_ELF_UNWIND_H
#define SCALENE_TARGET_ELF_UNWIND_H

#include "shared.h"
#include "target/elf/elf_file.h"

struct unwinder {
	struct native_registers registers;
	/* The address is that of the next instruction, and not one that follows a call. */
	bool interrupted;
	uint64_t stack_start;
	const void *stack;
	size_t stack_bytes;
};

/* An address inside the frame's function: a call may be the last instruction in it. */
static inline uint64_t unwinder_address(const struct unwinder *unwinder)
{
	return unwinder->registers.ip - !unwinder->interrupted;
}

enum unwind_step {
	UNWIND_STEPPED,
	UNWIND_OUTERMOST, /* the tables say that there is no caller */
	UNWIND_FAILED,    /* no rule, one that needs other registers, or the copy is too short */
};

/* `module` holds the frame's code. */
enum unwind_step unwinder_step(struct unwinder *unwinder, const struct module *module);

#endif
