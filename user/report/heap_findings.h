/* What a look at the heap shows, in sentences. */
#ifndef SCALENE_REPORT_HEAP_FINDINGS_H
#define SCALENE_REPORT_HEAP_FINDINGS_H

#include "profile/heap.h"

/* A line that was seen to keep its blocks. `place` is NULL if there is none. */
struct leaking_line {
	const char *place;
	double mb_per_sec;
};

/* Adds to an array of strings. */
void heap_findings_add(GPtrArray *findings, const struct heap *heap, struct leaking_line line);

/* These return a new string: "1,234,567"; "+1.20M", or nothing for less than a kilobyte. */
char *format_count(double count);
char *format_growth(double mb);

#endif
