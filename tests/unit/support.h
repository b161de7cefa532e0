/* Real interpreters for the unit tests. */
#ifndef SCALENE_TESTS_SUPPORT_H
#define SCALENE_TESTS_SUPPORT_H

#include <stdio.h>

#include "util/util.h"

/* The paths in SCALENE_BPF_PYTHONS, which scripts/test sets. Fails the test if there are none. */
char **test_interpreters(void);

/* A script of this directory that runs until its standard input closes. */
struct script {
	GPid pid;
	int input_fd;
	FILE *output;
};

struct script script_start(const char *python, const char *name);
/* Returns the next line split at spaces, or NULL at the end. */
char **script_read(struct script *script);
void script_finish(struct script *script);

#endif
