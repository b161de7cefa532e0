/* Tells why BPF cannot be used here, by what the kernel can do and never by its number. */
#ifndef SCALENE_CAPTURE_BPF_LOAD_ERRORS_H
#define SCALENE_CAPTURE_BPF_LOAD_ERRORS_H

#include "util/util.h"

#define LOADER_ERROR g_quark_from_static_string("scalene-bpf-loader")
enum loader_error {
	LOADER_NO_RIGHTS,
	LOADER_NO_BTF,
	LOADER_LACKS_FEATURE,
	LOADER_REJECTED, /* by the verifier, which is our fault */
	LOADER_NO_DESCRIPTORS,
	LOADER_NO_MEMORY,
};

/* Each of these sets *error and returns false. */
bool load_error(GError **error, enum loader_error code, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
/* For a failure in errno. `action` completes "cannot ...". */
bool load_error_from_errno(GError **error, const char *action);
bool load_error_from_perf(GError **error);
/* The same for loading the programs. `log` is all that libbpf printed meanwhile. */
bool load_error_from_verifier(GError **error, const char *log);

#endif
