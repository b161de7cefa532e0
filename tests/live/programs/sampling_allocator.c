/* An allocator of someone else's, which reports every tenth block of 1,000 bytes or more. */
#include <stddef.h>

void *__libc_malloc(size_t size);
void __libc_free(void *block);

/* Its arguments are in memory, as a compiler may leave them. */
#define PROBE(name, arguments, ...)                                                                \
	__asm__ volatile("990: nop\n.pushsection .note.stapsdt, \"\", \"note\"\n.balign 4\n"       \
			 ".4byte 8, 992f - 991f, 3\n.asciz \"stapsdt\"\n991: .8byte 990b, 0, 0\n"  \
			 ".asciz \"otel_memory\", \"" name "\", \"" arguments "\"\n"               \
			 "992: .balign 4\n.popsection"                                             \
			 :                                                                         \
			 : __VA_ARGS__)

void *malloc(size_t size)
{
	static unsigned count;
	void *block = __libc_malloc(size);
	size_t weight = 10 * size;
	if (SAMPLES && size >= 1000 && ++count % 10 == 0)
		PROBE("alloc", "8@%0 8@%1 -8@%2", "m"(block), "r"(size), "m"(weight));
	return block;
}

void free(void *block)
{
	if (SAMPLES && block && ((size_t *)block)[-1] >= 1000)
		PROBE("free", "8@%0", "r"(block));
	__libc_free(block);
}
