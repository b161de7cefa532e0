/* One line of progress on stderr, for a long capture on a terminal. */
#ifndef SCALENE_REPORT_LIVE_STATUS_LINE_H
#define SCALENE_REPORT_LIVE_STATUS_LINE_H

#include "profile/progress.h"

struct status_line {
	bool enabled;
	bool visible;
	int64_t duration_ns; /* 0 for no limit */
	int64_t next_ns;
};

/* It stays off where a launched program's own output would land on top of it. */
struct status_line status_line_start(bool launched, int64_t duration_ns);
void status_line_update(struct status_line *line, struct live_progress progress);
void status_line_erase(struct status_line *line);

#endif
