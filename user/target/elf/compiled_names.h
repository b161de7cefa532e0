/* The Python names of functions that mypyc or Cython has compiled. */
#ifndef SCALENE_TARGET_ELF_COMPILED_NAMES_H
#define SCALENE_TARGET_ELF_COMPILED_NAMES_H

#include "util/util.h"

/* Such as "checker.TypeChecker.accept". NULL for any other symbol, the compilers' helpers too. */
char *compiled_name(const char *symbol);

#endif
