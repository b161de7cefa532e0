/* scalene-bpf heap: what holds the memory of running processes. */
#ifndef SCALENE_CLI_COMMANDS_HEAP_H
#define SCALENE_CLI_COMMANDS_HEAP_H

#include "cli/options/options.h"

int command_heap(const struct options *options);

#endif
