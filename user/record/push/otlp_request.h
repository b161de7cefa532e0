/* A profile as one request of OTLP. */
#ifndef SCALENE_RECORD_PUSH_OTLP_REQUEST_H
#define SCALENE_RECORD_PUSH_OTLP_REQUEST_H

#include "profile/profile.h"

/* Appends its body, unless the profile has nothing to send. */
void otlp_request_encode(const struct profile *profile, const GArray *labels, GPtrArray *bodies);

#endif
