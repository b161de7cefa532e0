/* Delivers requests over HTTP, with libcurl. It verifies TLS, and follows no redirect. */
#ifndef SCALENE_RECORD_PUSH_HTTP_H
#define SCALENE_RECORD_PUSH_HTTP_H

#include "record/push/outbox.h"
#include "record/push/protocol.h"

/* Takes over the endpoint. Call it before the capture's threads start. */
struct courier http_courier(struct endpoint *endpoint, const struct protocol *protocol);

#endif
