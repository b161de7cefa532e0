#include "cli/options/config_file.h"

#include <errno.h>
#include <fcntl.h>
#include <yaml.h>

#include "cli/options/option_table.h"
#include "cli/options/settings.h"

#define MAX_CONFIG_BYTES (1 << 20)

/* Each option on the left, given on the command line, also overrules those on the right. */
static const struct {
	const char *given, *overruled;
} rivals[] = {
	{ "on off", "on off" },
	{ "cpu cpu-only", "memory gpu small-objects" },
	{ "cli json html standalone web no-browser", "cli json html standalone web no-browser" },
	{ "no-bpf", "require-bpf sudo" },
	{ "require-bpf sudo", "no-bpf" },
	{ "overhead", "exact" },
};

struct reader {
	struct options *options;
	const char *path;
	const GArray *command_line;
	GArray *settings;
	GHashTable *keys;
	yaml_parser_t parser;
	yaml_event_t event;
};

struct entry {
	const char *key; /* as the option is spelled */
	const char *place;
	GPtrArray *values;
};

static const char *keep(const struct reader *reader, char *text)
{
	const char *kept = g_string_chunk_insert(reader->options->strings, text);
	g_free(text);
	return kept;
}

static const char *place_of(const struct reader *reader, yaml_mark_t mark)
{
	return keep(reader, g_strdup_printf("%s:%zu", reader->path, mark.line + 1));
}

static bool advance(struct reader *reader, GError **error)
{
	const yaml_parser_t *parser = &reader->parser;
	yaml_event_delete(&reader->event);
	if (yaml_parser_parse(&reader->parser, &reader->event))
		return true;
	if (parser->error == YAML_READER_ERROR)
		return fail(error, "%s: %s at byte %zu; save it as UTF-8", reader->path,
			    parser->problem, parser->problem_offset);
	/* A missing colon or quote is noticed only on a later line. */
	bool began_earlier = parser->error == YAML_SCANNER_ERROR && parser->context;
	return fail(error, "%s: not valid YAML: %s; write lines such as \"cpu-only: true\"",
		    place_of(reader, began_earlier ? parser->context_mark : parser->problem_mark),
		    parser->problem);
}

/* Whether the word is in a list that spaces separate. */
static bool is_among(const char *word, const char *list)
{
	g_auto(GStrv) words = g_strsplit(list, " ", -1);
	return g_strv_contains((const char *const *)words, word);
}

static char *opposite_of(const char *name)
{
	return g_str_has_prefix(name, "no-") ? g_strdup(name + strlen("no-"))
					     : g_strconcat("no-", name, NULL);
}

static bool is_overruled(const struct reader *reader, const char *name)
{
	g_autofree char *opposite = opposite_of(name);
	for (guint i = 0; i < reader->command_line->len; i++) {
		const struct option *given =
			g_array_index(reader->command_line, struct setting, i).option;
		if (!given)
			continue;
		if (strcmp(given->name, name) == 0 || strcmp(given->name, opposite) == 0)
			return true;
		for (size_t row = 0; row < G_N_ELEMENTS(rivals); row++)
			if (is_among(given->name, rivals[row].given) &&
			    is_among(name, rivals[row].overruled))
				return true;
	}
	return false;
}

static void add_setting(struct reader *reader, const struct entry *entry,
			const struct option *option, const char *value)
{
	enum action action = reader->options->action;
	if (!option || !(option->commands >> action & 1) || is_overruled(reader, option->name))
		return;
	if (action == ACTION_LAUNCH && strcmp(option->name, "pid") == 0)
		return;
	/* The file's scope is the capture's. Charging again would only lose figures. */
	if (action == ACTION_VIEW && (g_str_has_prefix(option->name, "profile-") ||
				      strcmp(option->name, "program-path") == 0))
		return;
	/* With a file that also serves for recording, view would overwrite the profile. */
	if (action == ACTION_VIEW && value && strcmp(option->name, "outfile") == 0 &&
	    names_profile(value))
		return;
	struct setting setting = { entry->key, option, value, entry->place };
	g_array_append_val(reader->settings, setting);
}

static bool add_entry(struct reader *reader, const struct entry *entry, GError **error)
{
	unsigned command = 1U << reader->options->action;
	g_autofree char *opposite_name = opposite_of(entry->key);
	const struct option *option = option_find(entry->key, command);
	const struct option *opposite = option_find(opposite_name, command);
	if (option ? !option->is_config_key : !opposite) {
		say("%s: unknown key \"%s\" is ignored; the keys are the options in scalene-bpf "
		    "--help",
		    entry->place, entry->key);
		return true;
	}
	if (!g_hash_table_add(reader->keys, (char *)entry->key))
		return fail(error, "%s: %s is given twice; keep one, or write a list: [a, b]",
			    entry->place, entry->key);

	for (guint i = 0; i < entry->values->len; i++) {
		const char *value = entry->values->pdata[i];
		g_autofree char *word = g_ascii_strdown(value, -1);
		if (option && option->value_name)
			add_setting(reader, entry, option, value);
		else if (is_among(word, "true yes on y 1"))
			add_setting(reader, entry, option, NULL);
		else if (is_among(word, "false no off n 0"))
			add_setting(reader, entry, opposite, NULL);
		else
			return fail(error, "%s: %s expects true or false, not \"%s\"", entry->place,
				    entry->key, value);
	}
	return true;
}

static char *scalar_text(const yaml_event_t *event)
{
	return g_strstrip(g_strdup((const char *)event->data.scalar.value));
}

static bool take_value(struct reader *reader, struct entry *entry, GError **error)
{
	const yaml_event_t *event = &reader->event;
	if (event->type != YAML_SCALAR_EVENT)
		return fail(error,
			    "%s: %s must be one value or a list; nothing nests, and aliases "
			    "are not read",
			    entry->place, entry->key);
	const char *value = keep(reader, scalar_text(event));
	bool is_plain = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
	if (is_plain && is_among(value, ".inf .Inf .INF"))
		value = "inf";
	if (value[0] && !(is_plain && is_among(value, "~ null Null NULL")))
		g_ptr_array_add(entry->values, (char *)value);
	return true;
}

static const char *key_from(const struct reader *reader)
{
	g_autofree char *text = scalar_text(&reader->event);
	const char *key = keep(
		reader, g_strdelimit(g_ascii_strdown(text + strspn(text, "-"), -1), "_ ", '-'));
	return strcmp(key, "output") == 0 ? "outfile" : key;
}

static bool fail_as_no_mapping(const struct reader *reader, GError **error)
{
	return fail(error, "%s: expected one mapping, with lines such as \"cpu-only: true\"",
		    place_of(reader, reader->event.start_mark));
}

static bool read_entry(struct reader *reader, GError **error)
{
	const yaml_event_t *event = &reader->event;
	if (event->type != YAML_SCALAR_EVENT)
		return fail_as_no_mapping(reader, error);
	g_autoptr(GPtrArray) values = g_ptr_array_new();
	struct entry entry = { key_from(reader), place_of(reader, event->start_mark), values };
	if (!advance(reader, error))
		return false;
	if (event->type != YAML_SEQUENCE_START_EVENT)
		return take_value(reader, &entry, error) && add_entry(reader, &entry, error);
	while (advance(reader, error)) {
		if (event->type == YAML_SEQUENCE_END_EVENT)
			return add_entry(reader, &entry, error);
		if (!take_value(reader, &entry, error))
			break;
	}
	return false;
}

static bool read_stream(struct reader *reader, GError **error)
{
	const yaml_event_t *event = &reader->event;
	bool in_mapping = false;
	while (advance(reader, error)) {
		if (event->type == YAML_STREAM_END_EVENT)
			return true;
		bool is_empty = event->type == YAML_SCALAR_EVENT && !event->data.scalar.length;
		if (event->type == (in_mapping ? YAML_MAPPING_END_EVENT : YAML_MAPPING_START_EVENT))
			in_mapping = !in_mapping;
		else if (in_mapping && !read_entry(reader, error))
			break;
		else if (!in_mapping && !is_empty &&
			 (event->type == YAML_SCALAR_EVENT || event->type == YAML_ALIAS_EVENT ||
			  event->type == YAML_SEQUENCE_START_EVENT))
			return fail_as_no_mapping(reader, error);
	}
	return false;
}

bool config_file_prepend(struct options *options, GArray *settings, GError **error)
{
	const struct setting *config = settings_find(settings, "config");
	if (!config || !config->value || settings_find(settings, "help"))
		return true;
	SCOPED_FD int fd = open(config->value, O_RDONLY | O_CLOEXEC);
	g_autoptr(GString) text = fd < 0 ? NULL : read_to_end(fd, MAX_CONFIG_BYTES);
	if (!text)
		return fail(error, "cannot read %s: %s; check the name after --config",
			    config->value,
			    errno == EFBIG ? "it is larger than 1 MB" : g_strerror(errno));

	g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct setting));
	g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
	struct reader reader = { .options = options,
				 .path = config->value,
				 .command_line = settings,
				 .settings = found,
				 .keys = keys };
	if (!yaml_parser_initialize(&reader.parser))
		return fail(error, "cannot read %s: out of memory", config->value);
	yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text->str, text->len);
	bool is_read = read_stream(&reader, error);
	yaml_event_delete(&reader.event);
	yaml_parser_delete(&reader.parser);
	g_array_prepend_vals(settings, found->data, found->len);
	return is_read;
}
