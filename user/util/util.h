/* Small things that every module uses: errors, messages, the clock, descriptors. */
#ifndef SCALENE_UTIL_H
#define SCALENE_UTIL_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define NS_PER_SEC INT64_C(1000000000)
#define NS_PER_MS INT64_C(1000000)
#define BYTES_PER_MB (1024.0 * 1024.0)

/* -1, 0 or 1, for sorting. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Visits the values of a hash table. The body must not add or remove any. */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments make a declaration
#define FOR_EACH_VALUE(type, name, table)                                                          \
	for (type *name = NULL,                                                                    \
		  *name##_iterator = hash_table_start(&(GHashTableIter){ 0 }, table);              \
	     g_hash_table_iter_next((void *)name##_iterator, NULL, (void **)&name);)

// NOLINTEND(bugprone-macro-parentheses)

static inline void *hash_table_start(GHashTableIter *iterator, GHashTable *table)
{
	g_hash_table_iter_init(iterator, table);
	return iterator;
}

/* Sets *error and returns false. The text should name the cause and, if known, the remedy. */
bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Writes one line to stderr. The text may come from the target: it is made printable first. */
void say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Returns a copy in valid UTF-8 with a visible mark in place of each control character. */
char *printable(const char *text);

/* Whether the environment allows colour on a terminal. */
bool colour_is_welcome(void);

/* Nanoseconds on CLOCK_MONOTONIC, the clock that BPF events carry. */
int64_t now_ns(void);
int64_t thread_cpu_ns(void);

/* Closes *fd unless it is -1, and sets it to -1. Keeps errno. */
void close_fd(int *fd);
#define SCOPED_FD __attribute__((cleanup(close_fd)))

/* Reads to the end of the file. Returns NULL with errno set, to EFBIG past `limit` bytes. */
GString *read_to_end(int fd, size_t limit);

/* Appends a copy of each string, and returns `strings`. */
GPtrArray *strings_extend(GPtrArray *strings, const GPtrArray *more);

/* A half-open range of addresses. */
struct span {
	uint64_t start, end;
};

/* A target's own figures may overflow. */
static inline struct span span_of(uint64_t address, uint64_t size)
{
	return (struct span){ address, size > UINT64_MAX - address ? UINT64_MAX : address + size };
}

static inline bool span_has(struct span span, uint64_t address)
{
	return address >= span.start && address < span.end;
}

#endif
