/*
 * A profile's functions, under names that outlast edits. Each file's module-level code is one of
 * them, and so that every Python version agrees, methods are named after their classes.
 */
#ifndef SCALENE_PROFILE_FUNCTIONS_H
#define SCALENE_PROFILE_FUNCTIONS_H

#include "profile/profile.h"

#define MODULE_LEVEL "<module>"
/* On a busy machine, a line may wait this many times as long for a CPU as it runs on one. */
#define MAX_QUEUED_RATIO 8

/* Definitions that share a file and a name, such as a property's getter and setter, are one. */
struct named_function {
	const struct source_file *file;
	char *name;
	uint32_t line;
	struct figures figures; /* of its own lines */
	double inclusive_sec;   /* CPU time with all that it calls */
	double queued_sec;      /* see queued_sec() */
	double peak_excess_mb;  /* how far its peak may overstate, being a sum of separate peaks */
	unsigned leaks;
	GPtrArray *lines;    /* const struct row * */
	GHashTable *callers; /* a set of struct named_function */
};

/* It points into the profile, which must outlive it. */
struct function_table {
	GPtrArray *all;                   /* struct named_function * */
	struct named_function **of_frame; /* by index in profile->frames; NULL if not in scope */
	GHashTable *by_name;
};

struct function_table *function_table_create(const struct profile *profile);
void function_table_destroy(struct function_table *table);
struct named_function *function_table_find(const struct function_table *table, const char *path,
					   const char *name);

/* The idle time of a line that may have been spent waiting for a CPU, as opposed to sleeping. */
double queued_sec(const struct figures *line);

/* Returns the line of a frame's `def`, or 0 if the source does not show it. */
uint32_t frame_definition_line(const struct source_file *file, const struct frame *frame);
/* Returns a line without its indentation, its comment and its ending. */
char *source_code_at(const struct source_file *file, uint32_t line);
/* Returns the set of a function's lines of code, less its name; for a module, those in none. */
GHashTable *function_body(const struct named_function *function);

#endif
