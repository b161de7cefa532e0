/* The forms in which a verdict can be written. */
#ifndef SCALENE_GATE_FORMATS_H
#define SCALENE_GATE_FORMATS_H

#include "gate/verdict.h"
#include "report/formats.h"

/* A failed write shows in ferror(out). */
typedef void verdict_writer(const struct verdict *verdict, const struct report_style *style,
			    FILE *out);
verdict_writer verdict_write_text, verdict_write_json, verdict_write_markdown, verdict_write_junit,
	verdict_write_github, verdict_write_page;

/* Each returns NULL if there is no such format. */
verdict_writer *verdict_writer_named(const char *name);
verdict_writer *verdict_writer_for(const char *path);

#endif
