#include "record/push/variables.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_FILE_BYTES (1 << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

static const char *const names[] = {
	"OTEL_SERVICE_NAME",
	"OTEL_RESOURCE_ATTRIBUTES",
	"PYROSCOPE_SERVER_ADDRESS",
	"PYROSCOPE_APPLICATION_NAME",
	"PYROSCOPE_LABELS",
	"PYROSCOPE_BASIC_AUTH_USER",
	"PYROSCOPE_BASIC_AUTH_PASSWORD",
	"PYROSCOPE_AUTH_TOKEN",
	"PYROSCOPE_TENANT_ID",
	"PYROSCOPE_HTTP_HEADERS",
	"PYROSCOPE_CERTIFICATE",
	"PYROSCOPE_CLIENT_CERTIFICATE",
	"PYROSCOPE_CLIENT_KEY",
	"SSL_CERT_FILE",
	"http_proxy",
	"https_proxy",
	"HTTPS_PROXY",
	"no_proxy",
	"NO_PROXY",
	NULL,
};
static const char *const otlp_endings[] = { "ENDPOINT",    "HEADERS",     "TIMEOUT",
					    "COMPRESSION", "CERTIFICATE", "CLIENT_CERTIFICATE",
					    "CLIENT_KEY",  NULL };

static bool is_known(const char *name)
{
	if (g_str_has_prefix(name, OTLP_PROFILES_VARIABLE))
		return g_strv_contains(otlp_endings, name + strlen(OTLP_PROFILES_VARIABLE));
	if (g_str_has_prefix(name, OTLP_VARIABLE))
		return g_strv_contains(otlp_endings, name + strlen(OTLP_VARIABLE));
	return g_strv_contains(names, name);
}

/* Returns NULL unless the entry is one of ours, and has a value. */
static char *name_of(const char *entry)
{
	size_t length = strcspn(entry, "=");
	g_autofree char *name = g_strndup(entry, length);
	return entry[length] && entry[length + 1] && is_known(name) ? g_steal_pointer(&name) : NULL;
}

char **variables_in_environment(void)
{
	g_autoptr(GStrvBuilder) entries = g_strv_builder_new();
	for (char **entry = environ; *entry; entry++) {
		g_autofree char *name = name_of(*entry);
		if (name)
			g_strv_builder_add(entries, *entry);
	}
	return g_strv_builder_end(entries);
}

void variables_adopt(const char *entry)
{
	g_autofree char *name = name_of(entry);
	if (name)
		setenv(name, entry + strlen(name) + 1, 1);
}

/* A secret that was read from a file often ends in a newline. */
static void set(GHashTable *variables, const char *name, const char *value)
{
	g_autofree char *stripped = g_strstrip(g_strdup(value));
	if (stripped[0])
		g_hash_table_insert(variables, g_strdup(name), g_steal_pointer(&stripped));
	else
		g_hash_table_remove(variables, name);
}

/* Quotes are the shell's. Without them the text is taken as it is, up to any comment. */
static char *unquote(const char *text)
{
	if (text[0] != '"' && text[0] != '\'') {
		const char *comment = strstr(text, " #");
		return comment ? g_strndup(text, (size_t)(comment - text)) : g_strdup(text);
	}
	g_auto(GStrv) words = NULL;
	return g_shell_parse_argv(text, NULL, &words, NULL) && !words[1] ? g_strdup(words[0])
									 : NULL;
}

/* Returns how many variables of ours the line sets, or -1 if it is malformed. */
static int read_line(GHashTable *variables, char *line, const char *path)
{
	if (g_str_has_prefix(g_strstrip(line), "export "))
		line = g_strchug(line + strlen("export "));
	if (!line[0] || line[0] == '#')
		return 0;
	g_auto(GStrv) parts = g_strsplit(line, "=", 2);
	const char *name = g_strchomp(parts[0]);
	if (!parts[1] || name[strspn(name, NAME_CHARACTERS)])
		return -1;
	if (!is_known(name)) {
		/* Any other may be the program's, or else a bare secret that ends in "=". */
		if (g_str_has_prefix(name, "PYROSCOPE_") || g_str_has_prefix(name, "OTEL_"))
			say("%s: %s is not a variable that we read, and is ignored", path, name);
		return 0;
	}
	g_autofree char *value = unquote(g_strchug(parts[1]));
	if (value)
		set(variables, name, value);
	return value ? 1 : -1;
}

static bool read_file(GHashTable *variables, const char *path, GError **error)
{
	SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	g_autoptr(GString) text = fd < 0 ? NULL : read_to_end(fd, MAX_FILE_BYTES);
	if (!text)
		return fail(error, "cannot read %s: %s; check the file after --credentials", path,
			    errno == EFBIG ? "it is larger than 1 MB" : g_strerror(errno));
	if (strlen(text->str) != text->len)
		return fail(error, "%s is not plain text; save it as UTF-8", path);
	size_t start = g_str_has_prefix(text->str, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	g_string_replace(text, "\r\n", "\n", 0);
	g_auto(GStrv) lines = g_strsplit_set(text->str + start, "\r\n", -1);
	bool any = false;
	for (size_t i = 0; lines[i]; i++) {
		int count = read_line(variables, lines[i], path);
		if (count < 0)
			return fail(error, "%s:%zu: expected NAME=VALUE, with any quotes closed",
				    path, i + 1);
		any |= count > 0;
	}
	return any || fail(error,
			   "%s sets no variable that we read; write lines such as "
			   "PYROSCOPE_BASIC_AUTH_PASSWORD=... or " OTLP_VARIABLE "HEADERS=...",
			   path);
}

GHashTable *variables_read(const char *path, GError **error)
{
	g_autoptr(GHashTable) variables =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_auto(GStrv) entries = variables_in_environment();
	for (char **entry = entries; *entry; entry++) {
		g_auto(GStrv) parts = g_strsplit(*entry, "=", 2);
		set(variables, parts[0], parts[1]);
	}
	return !path || read_file(variables, path, error) ? g_steal_pointer(&variables) : NULL;
}

bool variables_each_pair(GHashTable *variables, const char *name, pair_taker take, void *context,
			 GError **error)
{
	const char *list = g_hash_table_lookup(variables, name);
	g_auto(GStrv) pairs = g_strsplit(list ? list : "", ",", -1);
	/* Pyroscope's own clients differ: some write key:value. */
	const char *separators = strcmp(name, "PYROSCOPE_LABELS") == 0 ? "=:" : "=";
	for (char **pair = pairs; *pair; pair++) {
		if (!g_strstrip(*pair)[0])
			continue;
		g_auto(GStrv) parts = g_strsplit_set(*pair, separators, 2);
		g_autofree char *value =
			parts[1] ? g_uri_unescape_string(g_strchug(parts[1]), NULL) : NULL;
		if (!value)
			return fail(
				error,
				"%s is not a list such as a=1,b=2; in a value, write %%2C for a "
				"comma and %%25 for a percent sign",
				name);
		if (!take(context, g_strchomp(parts[0]), value, name, error))
			return false;
	}
	return true;
}
