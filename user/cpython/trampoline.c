#include "cpython/trampoline.h"

#include <unistd.h>

/* Each is copied from Python/asm_trampoline.S into a slot that starts at a multiple of this. */
#define SLOT_ALIGNMENT 16
#define MAX_TRAMPOLINE_BYTES 32

/* They only call their fourth argument. A build may put a mark for branch protection first. */
static const struct {
	uint8_t code[MAX_TRAMPOLINE_BYTES];
	size_t size;
} bodies[] = {
#ifdef __x86_64__
	/* sub $8,%rsp; call *%rcx; add $8,%rsp; ret */
	{ { 0x48, 0x83, 0xec, 0x08, 0xff, 0xd1, 0x48, 0x83, 0xc4, 0x08, 0xc3 }, 11 },
	/* push %rbp; mov %rsp,%rbp; call *%rcx; pop %rbp; ret */
	{ { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd1, 0x5d, 0xc3 }, 8 },
#else
	/* mov x29,sp; blr x3; ldp x29,x30,[sp],16 */
	{ { 0xfd, 0x03, 0x00, 0x91, 0x60, 0x00, 0x3f, 0xd6, 0xfd, 0x7b, 0xc1, 0xa8 }, 12 },
#endif
};

static bool starts_at(int memory_fd, uint64_t slot)
{
	uint8_t code[MAX_TRAMPOLINE_BYTES];
	ssize_t size = pread(memory_fd, code, sizeof(code), (off_t)slot);
	for (size_t i = 0; size > 0 && i < G_N_ELEMENTS(bodies); i++)
		if (memmem(code, (size_t)size, bodies[i].code, bodies[i].size))
			return true;
	return false;
}

bool trampoline_is_at(int memory_fd, uint64_t address)
{
	uint64_t slot = address - address % SLOT_ALIGNMENT;
	return starts_at(memory_fd, slot) || starts_at(memory_fd, slot - SLOT_ALIGNMENT);
}
