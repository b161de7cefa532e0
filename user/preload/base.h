/* What all parts of the library use: the functions that it stands in front of, and the clock. */
#ifndef SCALENE_PRELOAD_BASE_H
#define SCALENE_PRELOAD_BASE_H

#include <spawn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define EXPORTED __attribute__((visibility("default")))
/* Saying so in a declaration saves a load on the paths that every allocation takes. */
#define INTERNAL __attribute__((visibility("hidden")))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define CALLER ((uintptr_t)__builtin_return_address(0))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

typedef int spawner(pid_t *, const char *, const posix_spawn_file_actions_t *,
		    const posix_spawnattr_t *, char *const[], char *const[]);

struct next_functions {
	void *(*malloc)(size_t);
	void *(*calloc)(size_t, size_t);
	void *(*realloc)(void *, size_t);
	void (*free)(void *);
	void *(*memalign)(size_t, size_t);
	void *(*aligned_alloc)(size_t, size_t);
	int (*posix_memalign)(void **, size_t, size_t);
	size_t (*malloc_usable_size)(void *);
	void *(*mmap)(void *, size_t, int, int, int, off_t);
	int (*munmap)(void *, size_t);
	void *(*mremap)(void *, size_t, size_t, int, ...);
	int (*execve)(const char *, char *const[], char *const[]);
	int (*execvpe)(const char *, char *const[], char *const[]);
	spawner *posix_spawn, *posix_spawnp;
};
extern INTERNAL struct next_functions next;
/* Fills that in, if it is empty: other libraries allocate before our constructor runs. Returns
 * false if it is called from within that search. */
bool find_next(void);

struct module_range {
	uintptr_t start, bytes;
};
/* Of the loaded file around an address. */
struct module_range module_around(uintptr_t address);

static inline bool module_has(struct module_range module, uintptr_t address)
{
	return address - module.start < module.bytes;
}

/* Zeroed memory that is zero again in a forked child, however that was forked. NULL on failure. */
void *pages_wiped_on_fork(size_t size);

uint64_t clock_ns(void);

/* A probe on the C library's memcpy would count our copies as the program's. */
static inline void copy_bytes(void *to, const void *from, size_t size)
{
	size_t at = 0;
	for (; at + 16 <= size; at += 16) {
		__builtin_memcpy((char *)to + at, (const char *)from + at, 16);
		__asm__ volatile(""); /* or the compiler would make the loop a call */
	}
	if (size >= 16)
		__builtin_memcpy((char *)to + size - 16, (const char *)from + size - 16, 16);
	else
		__builtin_memcpy(to, from, size);
}

#endif
