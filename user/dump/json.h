#ifndef SCALENE_DUMP_JSON_H
#define SCALENE_DUMP_JSON_H

#include <stdio.h>

#include "dump/dump.h"

void dump_write_json(const struct dump *dump, const struct dump_options *options, FILE *out);

#endif
