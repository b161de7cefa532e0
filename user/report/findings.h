/* The few facts in a profile that matter most. Each states only what its figures show. */
#ifndef SCALENE_REPORT_FINDINGS_H
#define SCALENE_REPORT_FINDINGS_H

#include "profile/profile.h"

/* Returns an array of sentences, the most important first. */
GPtrArray *findings_of(const struct profile *profile);

/* "package/file.py:12": see profile/file_names.h. */
char *format_place(const struct profile *profile, const char *path, uint32_t line);
/* A function's name, printable and without each ".<locals>". */
char *format_function(const char *name);
/* The command line, with only the last part of its first word's path. */
char *format_command(const struct profile *profile);

#endif
