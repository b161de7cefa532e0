/* The labels that tell one service's profiles from another's at a back end. */
#ifndef SCALENE_RECORD_PUSH_LABELS_H
#define SCALENE_RECORD_PUSH_LABELS_H

#include "profile/profile.h"

#define SERVICE_LABEL "service.name"
/* Pyroscope takes 30, with ours and its own. */
#define MAX_LABELS 20
#define MAX_LABEL_BYTES 512

/* The key is one of OpenTelemetry's resource attributes, such as service.name or k8s.pod.name. */
struct label {
	const char *key, *value;
};

/* An array of struct label, which owns their text. */
GArray *labels_create(void);
/*
 * Replaces any label whose key Pyroscope would spell the same. An empty value only removes it.
 * Returns false if there is no room.
 */
bool labels_set(GArray *labels, const char *key, const char *value);
/* A pair_taker: labels_set(), for one that the user gave in `source`. */
bool labels_set_given(void *labels, const char *key, const char *value, const char *source,
		      GError **error);
/* Adds the host's name, and the program's for the service, if those are missing. */
void labels_complete(GArray *labels, const struct profile *profile);

/* Printable, and cut to MAX_LABEL_BYTES in the middle. */
char *label_text(const char *text);
/* With only letters, digits and underscores, as in service_name. */
char *label_plain_key(const char *key);

#endif
