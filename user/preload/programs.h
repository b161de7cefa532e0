/*
 * Decides which programs get the library, and gives it to them. The profiler uses this for the
 * command that it launches, and the library for what that starts. It allocates nothing.
 */
#ifndef SCALENE_PRELOAD_PROGRAMS_H
#define SCALENE_PRELOAD_PROGRAMS_H

#include <stdbool.h>

#define PRELOAD_VARIABLE "LD_PRELOAD="

/* Notes this process's dynamic loader. The library is for programs with that very one. */
void programs_start(void);

struct program {
	const char *name;
	bool searches_path;
	bool must_be_absolute;
	bool leads_to_python; /* whatever it is */
};

/*
 * Whether the library is sure to load into the program without a word, and is of use there: in an
 * interpreter, or in a shell or the like that may start one.
 */
bool program_takes(const char *library, struct program program, char *const *environment);

/* Calls `run` with a copy of that environment that preloads the library. */
int program_run_with(const char *library, char *const *environment,
		     int (*run)(const void *context, char *const *environment),
		     const void *context);

#endif
