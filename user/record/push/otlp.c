#include "record/push/otlp.h"

#include "record/push/labels.h"
#include "record/push/otlp.pb-c.h"
#include "record/push/otlp_request.h"
#include "record/push/variables.h"

#define PATH "/v1development/profiles"
#define MAX_TIMEOUT_MS 600000

/* Of the two variables with that ending, the one that counts. */
static const char *name_for(GHashTable *variables, const char *ending)
{
	g_autofree char *specific = g_strconcat(OTLP_PROFILES_VARIABLE, ending, NULL);
	g_autofree char *general = g_strconcat(OTLP_VARIABLE, ending, NULL);
	return g_intern_string(g_hash_table_contains(variables, specific) ? specific : general);
}

static bool read_timeout(struct endpoint *endpoint, GHashTable *variables, GError **error)
{
	const char *name = name_for(variables, "TIMEOUT");
	const char *text = g_hash_table_lookup(variables, name);
	guint64 ms = 0;
	if (!text)
		return true;
	if (!g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT64, &ms, NULL))
		return fail(error, "%s expects a whole number of milliseconds, such as 10000",
			    name);
	/* 0 asks for no limit, but the queue must move. */
	endpoint->timeout_ms = ms && ms < MAX_TIMEOUT_MS ? (int64_t)ms : MAX_TIMEOUT_MS;
	return true;
}

static bool read_compression(struct endpoint *endpoint, GHashTable *variables, GError **error)
{
	const char *name = name_for(variables, "COMPRESSION");
	const char *text = g_hash_table_lookup(variables, name);
	endpoint->gzip = !text || g_ascii_strcasecmp(text, "gzip") == 0;
	return endpoint->gzip || g_ascii_strcasecmp(text, "none") == 0 ||
	       fail(error, "%s expects gzip or none", name);
}

static struct endpoint *locate(const char *url, GHashTable *variables, GError **error)
{
	const char *source = "--otlp";
	if (strcmp(url, URL_FROM_VARIABLE) == 0) {
		source = name_for(variables, "ENDPOINT");
		url = g_hash_table_lookup(variables, source);
	}
	if (!url) {
		fail(error, "%s is not set; set it, or give --otlp a URL", source);
		return NULL;
	}
	bool is_whole = g_str_has_prefix(source, OTLP_PROFILES_VARIABLE);
	struct endpoint *endpoint =
		endpoint_create(url, is_whole ? "" : PATH, source, variables, error);
	if (endpoint && !(variables_each_pair(variables, name_for(variables, "HEADERS"),
					      endpoint_add_header, endpoint, error) &&
			  read_timeout(endpoint, variables, error) &&
			  read_compression(endpoint, variables, error) &&
			  endpoint_read_tls(endpoint, variables, OTLP_VARIABLE, error) &&
			  endpoint_read_tls(endpoint, variables, OTLP_PROFILES_VARIABLE, error)))
		g_clear_pointer(&endpoint, endpoint_destroy);
	return endpoint;
}

static bool read_labels(GHashTable *variables, GArray *labels, GError **error)
{
	const char *source = "OTEL_SERVICE_NAME";
	const char *service = g_hash_table_lookup(variables, source);
	return variables_each_pair(variables, "OTEL_RESOURCE_ATTRIBUTES", labels_set_given, labels,
				   error) &&
	       (!service || labels_set_given(labels, SERVICE_LABEL, service, source, error));
}

static char *read_reply(const GString *body, bool succeeded, bool *rejected)
{
	ProtobufCMessage *reply = protobuf_c_message_unpack(
		succeeded ? &otlp__response__descriptor : &otlp__status__descriptor, NULL,
		body->len, (const uint8_t *)body->str);
	if (!reply)
		return NULL;
	const char *text = succeeded ? "" : ((Otlp__Status *)reply)->message;
	const Otlp__PartialSuccess *partial =
		succeeded ? ((Otlp__Response *)reply)->partial_success : NULL;
	if (partial) {
		*rejected = partial->rejected_profiles > 0;
		text = partial->message;
	}
	char *words = text[0] ? g_strdup(text) : NULL;
	protobuf_c_message_free_unpacked(reply, NULL);
	return words;
}

const struct protocol otlp_protocol = {
	.content_type = "application/x-protobuf",
	.locate = locate,
	.read_labels = read_labels,
	.encode = otlp_request_encode,
	.read_reply = read_reply,
};
