#include "record/push/endpoint.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define DEFAULT_TIMEOUT_MS 10000
#define MAX_QUOTE_CHARACTERS 300
#define HEADER_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "!#$%&'*+-.^_`|~"

/* The wheel's libcurl knows only where the system that it was built on keeps these. */
static const char *const system_authorities[] = {
	"/etc/ssl/certs/ca-certificates.crt",
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/ca-bundle.pem",
	"/etc/ssl/cert.pem",
};

static bool is_loopback(const char *host)
{
	struct in_addr address;
	return g_ascii_strcasecmp(host, "localhost") == 0 || strcmp(host, "::1") == 0 ||
	       (inet_pton(AF_INET, host, &address) == 1 &&
		ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

/* Whatever is wrong with it, it may hold a password, and so is never repeated. */
static GUri *parse_url(const char *text, const char *source, GError **error)
{
	if (strpbrk(text, "@?#")) {
		fail(error,
		     "%s must have no user, password or query, since others can see a URL; give "
		     "credentials in the environment or with --credentials FILE",
		     source);
		return NULL;
	}
	g_autoptr(GUri) uri =
		strpbrk(text, " \t\r\n") ? NULL : g_uri_parse(text, G_URI_FLAGS_ENCODED, NULL);
	if (uri && g_uri_get_host(uri) && g_uri_get_host(uri)[0] &&
	    (strcmp(g_uri_get_scheme(uri), "http") == 0 ||
	     strcmp(g_uri_get_scheme(uri), "https") == 0))
		return g_steal_pointer(&uri);
	fail(error, "%s expects a URL such as http://localhost:4040 or https://host/prefix",
	     source);
	return NULL;
}

static char *either(GHashTable *variables, const char *first, const char *second)
{
	const char *value = g_hash_table_lookup(variables, first);
	return g_strdup(value ? value : g_hash_table_lookup(variables, second));
}

static bool read_path(char **path, GHashTable *variables, const char *prefix, const char *ending,
		      GError **error)
{
	g_autofree char *name = g_strconcat(prefix, ending, NULL);
	const char *value = g_hash_table_lookup(variables, name);
	if (!value)
		return true;
	/* The value may be a key itself, put there by mistake. */
	SCOPED_FD int fd = open(value, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return fail(error, "cannot read the file that %s names: %s; give a PEM file's path",
			    name, g_strerror(errno));
	g_free(*path);
	*path = g_strdup(value);
	return true;
}

struct endpoint *endpoint_create(const char *base, const char *path, const char *source,
				 GHashTable *variables, GError **error)
{
	g_autoptr(GUri) uri = parse_url(base, source, error);
	if (!uri)
		return NULL;
	const char *scheme = g_uri_get_scheme(uri);
	g_autoptr(GString) whole_path = g_string_new(g_uri_get_path(uri));
	while (path[0] && g_str_has_suffix(whole_path->str, "/"))
		g_string_truncate(whole_path, whole_path->len - 1);
	if (!g_str_has_suffix(whole_path->str, path))
		g_string_append(whole_path, path);

	struct endpoint *endpoint = g_new0(struct endpoint, 1);
	endpoint->origin = g_uri_join(G_URI_FLAGS_ENCODED, scheme, NULL, g_uri_get_host(uri),
				      g_uri_get_port(uri), "", NULL, NULL);
	endpoint->url = g_strconcat(endpoint->origin, whole_path->str, NULL);
	endpoint->headers = g_ptr_array_new_with_free_func(g_free);
	endpoint->secrets = g_ptr_array_new_with_free_func(g_free);
	endpoint->timeout_ms = DEFAULT_TIMEOUT_MS;
	bool is_secure = strcmp(scheme, "https") == 0;
	if (!is_loopback(g_uri_get_host(uri))) {
		endpoint->proxy = is_secure
					  ? either(variables, "https_proxy", "HTTPS_PROXY")
					  : g_strdup(g_hash_table_lookup(variables, "http_proxy"));
		endpoint->no_proxy = either(variables, "no_proxy", "NO_PROXY");
	}
	for (size_t i = 0; i < G_N_ELEMENTS(system_authorities) && !endpoint->authorities; i++)
		if (access(system_authorities[i], R_OK) == 0)
			endpoint->authorities = g_strdup(system_authorities[i]);
	if (is_secure && !read_path(&endpoint->authorities, variables, "", "SSL_CERT_FILE", error))
		g_clear_pointer(&endpoint, endpoint_destroy);
	return endpoint;
}

void endpoint_destroy(struct endpoint *endpoint)
{
	if (!endpoint)
		return;
	g_free(endpoint->url);
	g_free(endpoint->origin);
	g_free(endpoint->proxy);
	g_free(endpoint->no_proxy);
	g_ptr_array_unref(endpoint->headers);
	g_ptr_array_unref(endpoint->secrets);
	g_free(endpoint->authorities);
	g_free(endpoint->client_certificate);
	g_free(endpoint->client_key);
	g_free(endpoint);
}

void endpoint_add_secret(struct endpoint *endpoint, const char *secret)
{
	if (secret[0])
		g_ptr_array_add(endpoint->secrets, g_strdup(secret));
}

bool endpoint_add_header(void *context, const char *name, const char *value, const char *source,
			 GError **error)
{
	struct endpoint *endpoint = context;
	bool is_valid = name[0] && !name[strspn(name, HEADER_CHARACTERS)];
	for (const char *at = value; *at; at++)
		is_valid &= !g_ascii_iscntrl(*at);
	if (!is_valid)
		return fail(
			error,
			"%s makes a header with a character that HTTP does not allow, such as a "
			"line break; remove it",
			source);
	g_ptr_array_add(endpoint->headers, g_strconcat(name, ": ", value, NULL));
	/* As in "Bearer TOKEN". */
	const char *last_space = strrchr(value, ' ');
	if (g_ascii_strcasecmp(name, "X-Scope-OrgID") != 0)
		endpoint_add_secret(endpoint, last_space ? last_space + 1 : value);
	return true;
}

bool endpoint_read_tls(struct endpoint *endpoint, GHashTable *variables, const char *prefix,
		       GError **error)
{
	return read_path(&endpoint->authorities, variables, prefix, "CERTIFICATE", error) &&
	       read_path(&endpoint->client_certificate, variables, prefix, "CLIENT_CERTIFICATE",
			 error) &&
	       read_path(&endpoint->client_key, variables, prefix, "CLIENT_KEY", error);
}

bool endpoint_check(const struct endpoint *endpoint, GError **error)
{
	if (endpoint->client_key && !endpoint->client_certificate)
		return fail(error, "a CLIENT_KEY is set without its CLIENT_CERTIFICATE; set both");
	g_autoptr(GUri) uri = g_uri_parse(endpoint->origin, G_URI_FLAGS_ENCODED, NULL);
	if (endpoint->secrets->len && strcmp(g_uri_get_scheme(uri), "http") == 0 &&
	    !is_loopback(g_uri_get_host(uri)))
		say("credentials go to %s unencrypted; use https if it has that", endpoint->origin);
	return true;
}

char *endpoint_quote(const struct endpoint *endpoint, const char *text)
{
	g_autoptr(GString) hidden = g_string_new(text);
	for (guint i = 0; i < endpoint->secrets->len; i++)
		g_string_replace(hidden, endpoint->secrets->pdata[i], "***", 0);
	g_autofree char *safe = printable(g_strstrip(hidden->str));
	return g_utf8_substring(safe, 0, MIN(g_utf8_strlen(safe, -1), MAX_QUOTE_CHARACTERS));
}
