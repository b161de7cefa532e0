/* The few facts in a profile that matter most. Each states only what its figures show. */
#ifndef SCALENE_REPORT_FINDINGS_H
#define SCALENE_REPORT_FINDINGS_H

#include "profile/profile.h"

/* Returns an array of sentences, the most important first. */
GPtrArray *findings_of(const struct profile *profile);

/* "file.py:12", with the whole path if another file of the profile has the same name. */
char *format_place(const struct profile *profile, const char *path, uint32_t line);
/* The command line, with only the last part of its first word's path. */
char *format_command(const struct profile *profile);

#endif
