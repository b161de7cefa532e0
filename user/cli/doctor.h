/* The doctor's examination: each check prints one row, and a remedy if something is amiss. */
#ifndef SCALENE_CLI_DOCTOR_H
#define SCALENE_CLI_DOCTOR_H

#include <sys/types.h>

#include "util/util.h"

struct doctor {
	unsigned failures;
	uint64_t capabilities; /* our own */
	bool bpf_works;
};

enum verdict {
	VERDICT_OK,
	VERDICT_NOTE, /* worth knowing, but no obstacle to a capture */
	VERDICT_FAIL,
};

void doctor_row(struct doctor *doctor, enum verdict verdict, const char *topic, const char *format,
		...) G_GNUC_PRINTF(4, 5);
void doctor_remedy(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* A failed row from an error, whose text has a remedy after a semicolon or lists what is supported.
 */
void doctor_error(struct doctor *doctor, const char *topic, const GError *error);

void doctor_examine_host(struct doctor *doctor);
/* Only reads: it attaches nothing to the process. */
void doctor_examine_process(struct doctor *doctor, pid_t pid);

#endif
