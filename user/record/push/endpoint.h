/* Where requests go, and with what credentials. No message may show those. */
#ifndef SCALENE_RECORD_PUSH_ENDPOINT_H
#define SCALENE_RECORD_PUSH_ENDPOINT_H

#include "util/util.h"

struct endpoint {
	char *url;
	char *origin;           /* its scheme, host and port, for messages */
	char *proxy, *no_proxy; /* either may be NULL */
	GPtrArray *headers;     /* "Name: value" */
	GPtrArray *secrets;     /* what a reply may repeat, and we must not */
	char *authorities, *client_certificate, *client_key; /* paths, or NULL */
	int64_t timeout_ms;
	bool gzip;
};

/*
 * Appends `path` to the base URL, unless it is there. `source` is the option or variable that gave
 * the URL.
 */
struct endpoint *endpoint_create(const char *base, const char *path, const char *source,
				 GHashTable *variables, GError **error);
void endpoint_destroy(struct endpoint *endpoint);

void endpoint_add_secret(struct endpoint *endpoint, const char *secret);
/* A pair_taker, for a header that the user gave. */
bool endpoint_add_header(void *endpoint, const char *name, const char *value, const char *source,
			 GError **error);
/* Takes CERTIFICATE, CLIENT_CERTIFICATE and CLIENT_KEY from the variables with that prefix. */
bool endpoint_read_tls(struct endpoint *endpoint, GHashTable *variables, const char *prefix,
		       GError **error);
/* Once all is set: fails if the parts do not fit, and warns if secrets would travel in the clear.
 */
bool endpoint_check(const struct endpoint *endpoint, GError **error);

/* A back end's words, fit to be shown: short, and without our secrets. */
char *endpoint_quote(const struct endpoint *endpoint, const char *text);

#endif
