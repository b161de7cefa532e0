#ifndef SCALENE_DUMP_TEXT_H
#define SCALENE_DUMP_TEXT_H

#include <stdio.h>

#include "dump/dump.h"

void dump_write_text(const struct dump *dump, const struct dump_options *options, FILE *out);

#endif
