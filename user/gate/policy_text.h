/* Reads rules as people type and save them. */
#ifndef SCALENE_GATE_POLICY_TEXT_H
#define SCALENE_GATE_POLICY_TEXT_H

#include "gate/policy.h"

#define MAX_POLICY_BYTES (1 << 20)
#define MAX_POLICY_LINE 1000

/* Adds one line of a budget file. The error says what is wrong with it, but not where it is. */
bool policy_add_line(struct policy *policy, const char *line, GError **error);
/* The error names the file and the line. */
bool policy_add_text(struct policy *policy, const char *name, const char *bytes, size_t size,
		     GError **error);
bool policy_add_file(struct policy *policy, const char *path, GError **error);

#endif
