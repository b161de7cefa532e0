/* Finds the statically defined probe points (USDT) of a module. */
#ifndef SCALENE_TARGET_ELF_USDT_H
#define SCALENE_TARGET_ELF_USDT_H

#include "target/elf/libc.h"

/* Adds each site of the probe to the set. Returns false unless there is one and all are usable. */
bool usdt_find(const struct module *module, enum usdt_probe kind, struct probe_set *probes);

/* Adds to a cookie where the first `count` arguments are, from text such as "8@%rax 8@%rbx". */
bool usdt_add_places(const char *text, unsigned count, uint64_t *cookie);

#endif
