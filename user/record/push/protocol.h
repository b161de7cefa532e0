/* What differs between the ways to send profiles to a back end. */
#ifndef SCALENE_RECORD_PUSH_PROTOCOL_H
#define SCALENE_RECORD_PUSH_PROTOCOL_H

#include <protobuf-c/protobuf-c.h>

#include "record/push/endpoint.h"

struct profile;

struct protocol {
	const char *content_type;

	/* `url` is as the user gave it. */
	struct endpoint *(*locate)(const char *url, GHashTable *variables, GError **error);
	/* Adds the labels that its variables give. */
	bool (*read_labels)(GHashTable *variables, GArray *labels, GError **error);
	/* Appends the body of each request, as GBytes. A back end takes or refuses each as one. */
	void (*encode)(const struct profile *profile, const GArray *labels, GPtrArray *bodies);
	/* Returns what a reply says in words, or NULL. Sets *rejected if a success is partial. */
	char *(*read_reply)(const GString *body, bool succeeded, bool *rejected);
};

/* In place of a URL, this takes the one in the environment. */
#define URL_FROM_VARIABLE "env"

GBytes *protocol_pack(const ProtobufCMessage *message);

#endif
