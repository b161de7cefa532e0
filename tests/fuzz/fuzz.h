/* What the libFuzzer targets share. scripts/fuzz builds and runs them. */
#ifndef SCALENE_TESTS_FUZZ_H
#define SCALENE_TESTS_FUZZ_H

#include "cpython/versions.h"
#include "util/util.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A path at which the input can be read, until the next call. */
const char *fuzz_file(const uint8_t *data, size_t size);

/* Makes the input all the memory of a target: it repeats, so that most pointers lead somewhere. */
void fuzz_memory(const uint8_t *data, size_t size);
const struct cpython_version *fuzz_version(uint8_t choice);
/* From 3.13 a real interpreter states most offsets itself. Here they come from the input. */
struct py_layout fuzz_layout(const struct cpython_version *version, const uint8_t *data,
			     size_t size);

#endif
