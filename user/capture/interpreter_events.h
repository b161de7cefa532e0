/* What the cycle collector and the import system were doing. */
#ifndef SCALENE_CAPTURE_INTERPRETER_EVENTS_H
#define SCALENE_CAPTURE_INTERPRETER_EVENTS_H

#include "capture/image.h"

/* Follows the collector by its state at each tick, unless its probes are on. */
void collector_add_tick(struct image *image, const struct event *tick, struct tally *tally,
			bool in_trap);
/* For an EVENT_COLLECTION. */
void collector_add_collection(const struct event *event, struct tally *tally);

/* For EVENT_IMPORT_START and EVENT_IMPORT_DONE. */
void importer_add_event(struct image *image, const struct event *event);

#endif
