/* The back ends' settings, from the environment or a file. No message may show a value. */
#ifndef SCALENE_RECORD_PUSH_VARIABLES_H
#define SCALENE_RECORD_PUSH_VARIABLES_H

#include "util/util.h"

#define OTLP_VARIABLE "OTEL_EXPORTER_OTLP_"
/* Such a variable is for profiles alone, and overrules the general one. */
#define OTLP_PROFILES_VARIABLE OTLP_VARIABLE "PROFILES_"

/*
 * Returns a table from name to value, with those that are not empty. The file, which may be NULL,
 * has lines of NAME=VALUE and overrules the environment. That is left as it is, for the program.
 */
GHashTable *variables_read(const char *path, GError **error);

/* Those in the environment, as "NAME=VALUE". */
char **variables_in_environment(void);
/* Puts such an entry into the environment, if it is one of ours. */
void variables_adopt(const char *entry);

/* Is given each pair, stripped of spaces. */
typedef bool (*pair_taker)(void *context, const char *key, const char *value, const char *source,
			   GError **error);
/* Reads a variable of the form "a=1,b=2", whose values are percent-encoded. It may be unset. */
bool variables_each_pair(GHashTable *variables, const char *name, pair_taker take, void *context,
			 GError **error);

#endif
