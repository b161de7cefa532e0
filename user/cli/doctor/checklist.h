/* What the doctor prints: a row for each check, and a remedy if something is amiss. */
#ifndef SCALENE_CLI_DOCTOR_CHECKLIST_H
#define SCALENE_CLI_DOCTOR_CHECKLIST_H

#include "util/util.h"

struct checklist {
	unsigned failures;
};

enum check_status {
	CHECK_OK,
	CHECK_NOTE, /* worth knowing, but no obstacle to a capture */
	CHECK_FAIL,
};

void checklist_row(struct checklist *list, enum check_status status, const char *topic,
		   const char *format, ...) G_GNUC_PRINTF(4, 5);
/* These add to the last row. */
void checklist_remedy(const char *format, ...) G_GNUC_PRINTF(1, 2);
void checklist_detail(const GError *error);

#endif
