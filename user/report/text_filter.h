/* Which lines and files the text report leaves out. */
#ifndef SCALENE_REPORT_TEXT_FILTER_H
#define SCALENE_REPORT_TEXT_FILTER_H

#include <stdbool.h>

/* All zero is the default report. */
struct text_filter {
	bool reduced;
};

#endif
