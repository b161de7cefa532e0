/* A line that stacks are charged to, with its figures that are not plain sums. */
#ifndef SCALENE_RECORDING_RECORDED_LINE_H
#define SCALENE_RECORDING_RECORDED_LINE_H

#include "recording/recorded_code.h"

struct recorded_line {
	struct recorded_file *file;
	uint32_t line;
	struct account account;
	GHashTable *native_leaves; /* struct native_function -> nanoseconds; NULL if none */
	struct {
		int64_t sample_ns; /* the last sample that found tasks here */
		double tasks, peak_tasks;
		double occupied_sec;
		unsigned names_tried;
		GPtrArray *names;
	} awaits;
};

/* A set that owns its lines. */
GHashTable *recorded_lines_create(void);
/* Adds the location's line if it is new. */
struct recorded_line *recorded_line_of(GHashTable *lines, const struct location *location);

void recorded_line_add_leaf(struct recorded_line *line, struct native_function *leaf,
			    int64_t cpu_ns);

/* How many tasks one that was read stands for, and for how long. */
struct await_weight {
	int64_t sample_ns;
	double tasks, seconds;
};
/* Returns whether the line wants the task's name. */
bool recorded_line_await(struct recorded_line *line, struct await_weight weight);
/* Takes over the string, which may be NULL. */
void recorded_line_name_task(struct recorded_line *line, char *name);

#endif
