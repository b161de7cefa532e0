/* What /proc says about a process. Anything here may fail, because the process may have gone. */
#ifndef SCALENE_TARGET_PROC_H
#define SCALENE_TARGET_PROC_H

#include <sys/types.h>

#include "util/util.h"

/* Fails unless /proc counts processes as we do: otherwise a PID there is some other process. */
bool proc_check(GError **error);

/* Opens /proc/PID/NAME close-on-exec. Returns -1 with errno set on failure. */
int proc_open(pid_t pid, const char *name, int flags);
/* These return NULL on failure; the caller frees the result. */
char *proc_read(pid_t pid, const char *name);
char *proc_readlink(pid_t pid, const char *name);
/* Splits a file of NUL-terminated strings, such as "cmdline". Empty on failure. */
char **proc_read_strings(pid_t pid, const char *name);
/* The text after "KEY:" in the contents of a "status" file. */
char *proc_status_field(const char *status, const char *key);

/* Fields of a stat file, counted from the one after the state. */
enum {
	STAT_PARENT,
	STAT_FLAGS = 5,
	STAT_MINOR_FAULTS,
	STAT_MAJOR_FAULTS = 8,
	STAT_USER_TICKS = 10,
	STAT_KERNEL_TICKS,
	STAT_START_TIME = 18,
	STAT_STACK_START = 24,
	STAT_EXIT_CODE = 48,
	STAT_FIELDS
};

struct proc_stat {
	char name[16];
	char state;
	uint64_t fields[STAT_FIELDS];
};

/* Reads an open stat file, of a process or a thread, from its start. */
bool proc_stat_read(int fd, struct proc_stat *stat);
bool proc_stat_of(pid_t pid, struct proc_stat *stat);

/* How long ago the process was created, at most one clock tick too long; 0 on failure. */
int64_t proc_age_ns(pid_t pid);
/* Returns -1 on failure. */
pid_t proc_parent(pid_t pid);
/* An array of pid_t: its children, their children and so on, parents first. */
GArray *proc_descendants(pid_t pid);

/* Reads through a descriptor of /proc/PID/mem, all or nothing. */
bool memory_read(int memory_fd, uint64_t address, void *to, size_t size);

#define DELETED_SUFFIX " (deleted)"

struct mapping {
	struct span span;
	uint64_t file_offset;
	uint64_t device, inode;
	char *path; /* empty for anonymous memory */
};

/* The name in /proc/PID of a link to the mapped file. The caller frees it. */
char *mapping_link(const struct mapping *mapping);

/* Searches a sorted array whose elements each begin with a struct span. NULL if none has it. */
void *spans_find(const GArray *spans, uint64_t address);

/* An array of struct mapping, in order of address. */
GArray *proc_mappings(pid_t pid);
/* The same with only the executable ones. */
GArray *proc_code_mappings(pid_t pid);
GArray *mappings_parse(const char *maps_text);

#endif
