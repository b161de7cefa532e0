#include "record/push/labels.h"

#define CUT_MARK "..."

/* The sinks set these themselves. */
static const char *const own_keys[] = { "operation", "operation_kind", "caveat", NULL };

static void label_clear(void *data)
{
	struct label *label = data;
	g_free((char *)label->key);
	g_free((char *)label->value);
}

GArray *labels_create(void)
{
	GArray *labels = g_array_new(FALSE, FALSE, sizeof(struct label));
	g_array_set_clear_func(labels, label_clear);
	return labels;
}

char *label_text(const char *text)
{
	g_autofree char *safe = printable(text);
	size_t length = strlen(safe);
	if (length <= MAX_LABEL_BYTES)
		return g_steal_pointer(&safe);
	size_t half = (MAX_LABEL_BYTES - strlen(CUT_MARK)) / 2;
	const char *head_end = g_utf8_find_prev_char(safe, safe + half + 1);
	const char *tail = g_utf8_find_next_char(safe + length - half - 1, NULL);
	return g_strdup_printf("%.*s" CUT_MARK "%s", (int)(head_end - safe), safe, tail);
}

char *label_plain_key(const char *key)
{
	return g_strcanon(g_strdup(key), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
}

/* Returns labels->len if it is not there. */
static guint find(const GArray *labels, const char *key)
{
	g_autofree char *wanted = label_plain_key(key);
	guint at = 0;
	for (; at < labels->len; at++) {
		g_autofree char *plain =
			label_plain_key(g_array_index(labels, struct label, at).key);
		if (strcmp(plain, wanted) == 0)
			break;
	}
	return at;
}

static void append(GArray *labels, const char *key, const char *value)
{
	/* OTLP knows the service by this spelling alone. */
	bool is_service = strcmp(key, "service_name") == 0;
	struct label label = { label_text(is_service ? SERVICE_LABEL : key), label_text(value) };
	g_array_append_val(labels, label);
}

bool labels_set(GArray *labels, const char *key, const char *value)
{
	guint at = find(labels, key);
	if (at < labels->len)
		g_array_remove_index(labels, at);
	if (!value || !value[0])
		return true;
	if (labels->len >= MAX_LABELS)
		return false;
	append(labels, key, value);
	return true;
}

bool labels_set_given(void *labels, const char *key, const char *value, const char *source,
		      GError **error)
{
	g_autofree char *plain = label_plain_key(key);
	if (!g_ascii_isalpha(key[0]))
		return fail(error,
			    "%s has a label whose name does not begin with a letter; rename it",
			    source);
	if (g_strv_contains(own_keys, plain))
		return fail(error, "%s has the label \"%s\", which we set ourselves; rename it",
			    source, key);
	return labels_set(labels, key, value) ||
	       fail(error, "%s makes more than %d labels; leave some out", source, MAX_LABELS);
}

static char *program_name(const struct profile *profile)
{
	const GPtrArray *packages = profile->installed.packages;
	if (!profile->program)
		return g_strdup(packages->len ? packages->pdata[0] : "python");
	g_autofree char *directory = g_path_get_dirname(profile->program);
	char *name = g_path_get_basename(
		g_str_has_suffix(profile->program, "/__main__.py") ? directory : profile->program);
	if (strlen(name) > strlen(".py") && g_str_has_suffix(name, ".py"))
		*strrchr(name, '.') = '\0';
	return name;
}

void labels_complete(GArray *labels, const struct profile *profile)
{
	g_autofree char *program = program_name(profile);
	if (find(labels, SERVICE_LABEL) == labels->len)
		append(labels, SERVICE_LABEL, program);
	if (find(labels, "host.name") == labels->len)
		append(labels, "host.name", g_get_host_name());
}
