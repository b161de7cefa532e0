#include "record/push/pyroscope.h"

#include <jansson.h>

#include "record/push/excerpt.h"
#include "record/push/labels.h"
#include "record/push/pyroscope.pb-c.h"
#include "record/push/variables.h"
#include "report/stacks/pprof.h"

#define PATH "/push.v1.PusherService/Push"

/* Grafana knows a profile only by these exact names. */
static const struct family {
	const char *name, *weight;
	struct pprof_type type;
} families[] = {
	{ "process_cpu", "cpu", { "cpu", "cpu", "nanoseconds" } },
	{ "block", "wait", { "delay", "contentions", "count" } },
	{ "memory", "allocated", { "alloc_space", "space", "bytes" } },
	{ "memory", "in-use", { "inuse_space", "space", "bytes" } },
};

static bool add_authorization(struct endpoint *endpoint, GHashTable *variables, GError **error)
{
	const char *user = g_hash_table_lookup(variables, "PYROSCOPE_BASIC_AUTH_USER");
	const char *password = g_hash_table_lookup(variables, "PYROSCOPE_BASIC_AUTH_PASSWORD");
	const char *token = g_hash_table_lookup(variables, "PYROSCOPE_AUTH_TOKEN");
	if (!user != !password)
		return fail(error, "PYROSCOPE_BASIC_AUTH_%s is not set; set both user and password",
			    user ? "PASSWORD" : "USER");
	g_autofree char *value = NULL;
	if (user) {
		g_autofree char *pair = g_strconcat(user, ":", password, NULL);
		g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
		value = g_strconcat("Basic ", encoded, NULL);
		endpoint_add_secret(endpoint, password);
	} else if (token) {
		value = g_strconcat("Bearer ", token, NULL);
	}
	return !value ||
	       endpoint_add_header(endpoint, "Authorization", value, "PYROSCOPE_AUTH_TOKEN", error);
}

static bool add_headers(struct endpoint *endpoint, GHashTable *variables, GError **error)
{
	const char *tenant = g_hash_table_lookup(variables, "PYROSCOPE_TENANT_ID");
	if (tenant &&
	    !endpoint_add_header(endpoint, "X-Scope-OrgID", tenant, "PYROSCOPE_TENANT_ID", error))
		return false;
	const char *source = "PYROSCOPE_HTTP_HEADERS";
	const char *text = g_hash_table_lookup(variables, source);
	json_auto_t *headers = json_loads(text ? text : "{}", 0, NULL);
	bool is_object = json_is_object(headers);
	const char *name = NULL;
	json_t *value = NULL;
	json_object_foreach (headers, name, value) {
		is_object &= json_is_string(value);
		if (is_object &&
		    !endpoint_add_header(endpoint, name, json_string_value(value), source, error))
			return false;
	}
	return is_object || fail(error, "%s is not JSON such as {\"Name\": \"value\"}", source);
}

static struct endpoint *locate(const char *url, GHashTable *variables, GError **error)
{
	const char *source = "--pyroscope";
	if (strcmp(url, URL_FROM_VARIABLE) == 0) {
		source = "PYROSCOPE_SERVER_ADDRESS";
		url = g_hash_table_lookup(variables, source);
	}
	if (!url) {
		fail(error, "%s is not set; set it, or give --pyroscope a URL", source);
		return NULL;
	}
	struct endpoint *endpoint = endpoint_create(url, PATH, source, variables, error);
	if (endpoint && !(add_authorization(endpoint, variables, error) &&
			  add_headers(endpoint, variables, error) &&
			  endpoint_read_tls(endpoint, variables, "PYROSCOPE_", error)))
		g_clear_pointer(&endpoint, endpoint_destroy);
	return endpoint;
}

static bool read_labels(GHashTable *variables, GArray *labels, GError **error)
{
	const char *source = "PYROSCOPE_APPLICATION_NAME";
	const char *service = g_hash_table_lookup(variables, source);
	return variables_each_pair(variables, "PYROSCOPE_LABELS", labels_set_given, labels,
				   error) &&
	       (!service || labels_set_given(labels, SERVICE_LABEL, service, source, error));
}

static void free_label(void *data)
{
	Pyroscope__Label *label = data;
	g_free(label->name);
	g_free(label);
}

static void add_label(GPtrArray *labels, const char *key, const char *value)
{
	Pyroscope__Label label = PYROSCOPE__LABEL__INIT;
	label.name = label_plain_key(key);
	label.value = (char *)value;
	g_ptr_array_add(labels, g_memdup2(&label, sizeof(label)));
}

static GBytes *encode_family(const struct profile *excerpt, const struct family *family,
			     const char *caveat, const GArray *given)
{
	g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(free_label);
	add_label(labels, "__name__", family->name);
	/* Without this, bytes allocated are taken for a running total. */
	add_label(labels, "__delta__", "false");
	for (guint i = 0; i < given->len; i++) {
		const struct label *label = &g_array_index(given, struct label, i);
		add_label(labels, label->key, label->value);
	}
	if (caveat)
		add_label(labels, "caveat", caveat);

	g_autoptr(GBytes) pprof =
		pprof_of_one_weight(excerpt, weight_named(family->weight), &family->type);
	g_autofree char *id = g_uuid_string_random();
	Pyroscope__Profile profile = PYROSCOPE__PROFILE__INIT;
	profile.pprof.data = (uint8_t *)g_bytes_get_data(pprof, &profile.pprof.len);
	profile.id = id;
	Pyroscope__Series series = PYROSCOPE__SERIES__INIT;
	series.labels = (Pyroscope__Label **)labels->pdata;
	series.n_labels = labels->len;
	series.profiles = &(Pyroscope__Profile *){ &profile };
	series.n_profiles = 1;
	Pyroscope__Request request = PYROSCOPE__REQUEST__INIT;
	request.series = &(Pyroscope__Series *){ &series };
	request.n_series = 1;
	return protocol_pack(&request.base);
}

/*
 * A request has one profile: of several, Pyroscope may keep some and yet ask for all again. Nor can
 * one be split, since it takes profiles with the same labels and time for copies.
 */
static void encode(const struct profile *profile, const GArray *labels, GPtrArray *bodies)
{
	for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
		struct weight weight = weight_named(families[i].weight);
		struct profile *excerpt = excerpt_create(profile, weight);
		if (excerpt)
			g_ptr_array_add(bodies,
					encode_family(excerpt, &families[i],
						      weight_caveat(weight, profile), labels));
		profile_destroy(excerpt);
	}
}

static char *read_reply(const GString *body, bool succeeded, bool *rejected)
{
	json_auto_t *refusal = succeeded ? NULL : json_loadb(body->str, body->len, 0, NULL);
	return g_strdup(json_string_value(json_object_get(refusal, "message")));
}

const struct protocol pyroscope_protocol = {
	.content_type = "application/proto",
	.locate = locate,
	.read_labels = read_labels,
	.encode = encode,
	.read_reply = read_reply,
};
