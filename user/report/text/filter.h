/* Which lines and files the text report leaves out. */
#ifndef SCALENE_REPORT_TEXT_FILTER_H
#define SCALENE_REPORT_TEXT_FILTER_H

#include <stdbool.h>

/* All zero is the default report. */
struct text_filter {
	bool reduced;
	bool full;          /* no table or listing is cut to keep the report short */
	double min_percent; /* of the time, for a line to be listed for its time */
	double min_mallocs; /* for a line to be listed for its memory */
	double min_mb;      /* smaller memory figures are left blank */
};

#endif
