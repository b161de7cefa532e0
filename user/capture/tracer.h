/* What the files that capture with BPF share. */
#ifndef SCALENE_CAPTURE_TRACER_H
#define SCALENE_CAPTURE_TRACER_H

#include "capture/probes.h"
#include "capture/session.h"

/* events.c */
void events_handle(void *context, const void *record, size_t size);

/* tracer_trust.c */
void tracer_describe_coverage(struct capture *capture, struct profile *profile);
void tracer_describe_trust(struct capture *capture, struct profile *profile);
void tracer_restart_trust(struct capture *capture);

#endif
