#include "gate/policy_text.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>

#include "util/numbers.h"

#define ALL_MEASURES ((1U << MEASURES) - 1)
#define TIME_MEASURES ((1U << MEASURE_PEAK) - 1)
#define SIZE_MEASURES (ALL_MEASURES & ~TIME_MEASURES & ~(1U << MEASURE_LEAKS))

/* A line that is being read. */
struct statement {
	struct policy *policy;
	const char *text;
	const char *pattern; /* or NULL */
	const char *key;     /* in lower case, with an underscore between its words */
	const char *operator;
	const char *value; /* in lower case */
};

static const struct unit {
	const char *names; /* each between spaces */
	unsigned measures;
	double factor;
} units[] = {
	{ " us μs ", TIME_MEASURES, 1e-6 },
	{ " ms msec millisecond milliseconds ", TIME_MEASURES, 1e-3 },
	{ " s sec secs second seconds ", TIME_MEASURES, 1 },
	{ " m min mins minute minutes ", TIME_MEASURES, 60 },
	{ " h hr hour hours ", TIME_MEASURES, 3600 },
	{ " b byte bytes ", SIZE_MEASURES, 1 / BYTES_PER_MB },
	{ " k kb kib kilobytes ", SIZE_MEASURES, 1.0 / 1024 },
	{ " m mb mib megabytes ", SIZE_MEASURES, 1 },
	{ " g gb gib gigabyte gigabytes ", SIZE_MEASURES, 1024 },
	{ " t tb tib ", SIZE_MEASURES, 1024 * 1024 },
};

static const char *const other_names[MEASURES] = {
	[MEASURE_CPU] = " cpu_time cpu_sec ",
	[MEASURE_PYTHON] = " python_time python_sec ",
	[MEASURE_NATIVE] = " native_time native_sec ",
	[MEASURE_KERNEL] = " kernel_time kernel_sec ",
	[MEASURE_INCLUSIVE] = " cumulative ",
	[MEASURE_WALL] = " wall_time elapsed ",
	[MEASURE_PEAK] = " peak_memory memory ",
	[MEASURE_RESIDENT] = " resident_memory rss ram ",
	[MEASURE_HELD] = " held_memory ",
	[MEASURE_ALLOCATED] = " alloc allocated_bytes ",
	[MEASURE_COPIED] = " copy copies ",
	[MEASURE_LEAKS] = " leak ",
};

static bool is_among(const char *word, const char *list)
{
	g_autofree char *spaced = g_strconcat(" ", word, " ", NULL);
	return !strchr(word, ' ') && strstr(list, spaced);
}

static char *unquoted(char *text)
{
	size_t length = strlen(g_strstrip(text));
	if (length < 2 || !strchr("'\"", text[0]) || strchr(text + 1, text[0]) != text + length - 1)
		return text;
	text[length - 1] = '\0';
	memmove(text, text + 1, length - 1);
	return g_strstrip(text);
}

/* Returns the groups of a match, each "" if it took no part; or NULL. */
static char **match(const char *expression, const char *text)
{
	g_autoptr(GRegex) regex = g_regex_new(expression, G_REGEX_CASELESS, 0, NULL);
	g_autoptr(GMatchInfo) found = NULL;
	return g_regex_match(regex, text, 0, &found) ? g_match_info_fetch_all(found) : NULL;
}

static bool read_percent(const char *text, double *share, GError **error)
{
	const char *rest = parse_number(text, share);
	if (!rest || *share < 0 || (rest[0] && !is_among(rest, " % percent ")))
		return fail(error, "\"%s\" is not a percentage; write one such as 10%%", text);
	if (!rest[0] && *share > 0 && *share < 1)
		return fail(error, "\"%s\" could mean %g%% or %g%%; write the percent sign", text,
			    *share, 100 * *share);
	*share /= 100;
	return true;
}

/* Narrows rule->measures to those that have the unit. */
static bool read_amount(const char *text, struct rule *rule, GError **error)
{
	const char *unit = parse_number(text, &rule->value);
	if (unit && unit[0] == ',')
		return fail(error, "\"%s\" has a comma; write numbers as 1500 or 1.5", text);
	if (!unit || rule->value < 0)
		return fail(error, "\"%s\" is not an amount; write one such as 200MB or 1.5s",
			    text);
	if (!unit[0] && (rule->value == 0 || rule->measures == 1U << MEASURE_LEAKS))
		return true;
	unsigned fitting = 0;
	double factor = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
		if (units[i].measures & rule->measures && is_among(unit, units[i].names)) {
			fitting |= units[i].measures & rule->measures;
			factor = units[i].factor;
		}
	}
	if (fitting && !(fitting & TIME_MEASURES && fitting & SIZE_MEASURES)) {
		rule->measures = fitting;
		rule->value *= factor;
		return true;
	}
	if (rule->measures == 1U << MEASURE_LEAKS)
		return fail(error, "\"%s\" is not a number of leaks; write leaks <= 0", text);
	return fail(error, "\"%s\" needs a unit of %s", text,
		    !(rule->measures & SIZE_MEASURES)   ? "time: ms, s or min"
		    : !(rule->measures & TIME_MEASURES) ? "size: KB, MB or GB"
							: "time or size, such as ms, min or MB");
}

static bool read_measure(const char *name, struct rule *rule, GError **error)
{
	g_autoptr(GString) known = g_string_new(NULL);
	for (int measure = 0; measure < MEASURES; measure++) {
		if (strcmp(name, measure_names[measure]) == 0 ||
		    is_among(name, other_names[measure])) {
			rule->measures = 1U << measure;
			return true;
		}
		g_string_append_printf(known, "%s%s", measure ? ", " : "", measure_names[measure]);
	}
	return fail(error, "there is no metric or setting \"%s\"; the metrics are %s", name,
		    known->str);
}

static bool add_rule(const struct statement *statement, GError **error)
{
	const char *value = statement->value;
	bool is_off = is_among(value, " off ignore ");
	struct rule rule = { .kind = is_off || strchr(value, '%') ? RULE_THRESHOLD : RULE_BUDGET,
			     .measures = ALL_MEASURES,
			     .value = INFINITY,
			     .strict = strcmp(statement->operator, "<") == 0 };
	g_auto(GStrv) setting =
		match("^(?|(threshold|floor)_?(.*)|()(.*)_(threshold|floor))$", statement->key);
	const char *measure = setting ? setting[2] : statement->key;
	if (setting)
		rule.kind = strstr(statement->key, "floor") ? RULE_FLOOR : RULE_THRESHOLD;
	if (measure[0] && !read_measure(measure, &rule, error))
		return false;
	if (rule.kind == RULE_THRESHOLD ? !is_off && !read_percent(value, &rule.value, error)
					: !read_amount(value, &rule, error))
		return false;
	if (rule.kind == RULE_BUDGET && value[0] == '+')
		return fail(error, "a budget is not a rise; remove the +, or write floor %s = %s",
			    measure, value + 1);
	rule.pattern = g_strdup(statement->pattern);
	rule.text = g_strdup(statement->text);
	policy_add_rule(statement->policy, rule);
	return true;
}

static bool read_run_setting(const struct statement *statement, struct run_settings *run,
			     GError **error)
{
	const char *key = statement->key;
	const char *value = statement->value;
	if (strcmp(key, "noise") == 0)
		return read_percent(value, &run->noise, error);
	if (strcmp(key, "compare") == 0) {
		run->basis = strcmp(value, "rates") == 0 ? BASIS_RATES : BASIS_AMOUNTS;
		return is_among(value, " rates amounts ") ||
		       fail(error, "\"%s\" is neither amounts nor rates", value);
	}
	run->report_only = is_among(value, " yes true on 1 ");
	return run->report_only || is_among(value, " no false off 0 ") ||
	       fail(error, "\"%s\" is neither yes nor no", value);
}

static bool add_statement(const struct statement *statement, GError **error)
{
	if (!is_among(statement->key, " report_only noise compare "))
		return add_rule(statement, error);
	if (statement->pattern)
		return fail(error,
			    "this setting is for the whole run; put it before any [section]");
	struct run_settings run = statement->policy->run;
	if (!read_run_setting(statement, &run, error))
		return false;
	policy_set_run_settings(statement->policy, run);
	return true;
}

static bool add_ignored(struct policy *policy, const char *list, const char *section,
			GError **error)
{
	if (section && list[0])
		return fail(error,
			    "this setting is for the whole run; put it before any [section]");
	g_autofree char *bare = g_strdelimit(g_strdup(section ? section : list), "[]", ' ');
	g_auto(GStrv) patterns = g_strsplit(unquoted(bare), ",", -1);
	guint before = policy->ignored->len;
	for (char **pattern = patterns; *pattern; pattern++)
		if (unquoted(*pattern)[0])
			policy_add_ignored(policy, g_strdup(*pattern));
	return policy->ignored->len > before ||
	       fail(error, "it names nothing to ignore; write ignore = FUNCTION, FILE.py or DIR/");
}

/* Spells out the rules that have no value. */
static char *in_full(const char *text)
{
	g_auto(GStrv) no_leaks =
		match("^(.*:\\s*|)no[\\s_-]*leaks?(\\s*[=:]\\s*(yes|true))?$", text);
	if (no_leaks)
		return g_strconcat(no_leaks[1], "leaks <= 0", NULL);
	g_auto(GStrv) report_only = match("^report[\\s_-]+only$", text);
	return g_strconcat(text, report_only ? " = yes" : "", NULL);
}

static char *normal_key(const char *key)
{
	g_autofree char *lower = g_ascii_strdown(key, -1);
	g_auto(GStrv) words = g_regex_split_simple("[\\s_-]+", lower, 0, 0);
	return g_strjoinv("_", words);
}

static bool add_line(struct policy *policy, const char *text, const char *section, GError **error)
{
	g_auto(GStrv) ignore = match("^ignore(?:\\s*[=:]\\s*|\\s+|$)(.*)$", text);
	if (ignore)
		return add_ignored(policy, ignore[1], section, error);
	g_autofree char *full = in_full(text);
	g_auto(GStrv) parts = match(
		"^(?:(.+?)\\s*:\\s*)?([a-z][\\w\\s-]*?)\\s*(<\\s*=|=<|≤|<|=|:)\\s*([^<>=:≤]+)$",
		full);
	if (!parts)
		return fail(error, "it is not a rule; write one such as peak <= 200MB, "
				   "parse: cpu <= 1s or threshold = 10%%");
	if (section && parts[1][0])
		return fail(error,
			    "it has a pattern, and so has its [section]; remove one of them");
	g_autofree char *key = normal_key(parts[2]);
	g_autofree char *value = g_ascii_strdown(unquoted(parts[4]), -1);
	g_autofree char *shown = section ? g_strconcat(section, ": ", text, NULL) : g_strdup(text);
	struct statement statement = { policy, shown,    parts[1][0] ? unquoted(parts[1]) : section,
				       key,    parts[3], value };
	return add_statement(&statement, error);
}

/* Returns the line without its comment, and with plain forms of typographic characters. */
static char *plain_line(const char *line, GError **error)
{
	size_t length = strcspn(line, "#");
	/* A semicolon starts a comment too, unless it may be meant to join two rules. */
	size_t code = strcspn(line, ";");
	if (code < length && (!strpbrk(line + code, "<=") || strcspn(line, "<=:") > code))
		length = code;
	if (length > MAX_POLICY_LINE) {
		fail(error, "it is longer than %d bytes", MAX_POLICY_LINE);
		return NULL;
	}
	if (!g_utf8_validate(line, (gssize)length, NULL)) {
		fail(error, "it is not UTF-8; save it again as that");
		return NULL;
	}
	g_autofree char *normal = g_utf8_normalize(line, (gssize)length, G_NORMALIZE_NFKC);
	GString *plain = g_string_new(NULL);
	for (const char *at = normal; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);
		if (g_utf8_strchr("“”‘’", -1, character))
			g_string_append_c(plain, '"');
		else if (g_unichar_type(character) != G_UNICODE_FORMAT && character != '\x1a')
			g_string_append_unichar(plain, character == '\t' ? ' ' : character);
	}
	return g_strstrip(g_string_free(plain, FALSE));
}

bool policy_add_line(struct policy *policy, const char *line, GError **error)
{
	g_autofree char *text = plain_line(line, error);
	return text && add_line(policy, text, NULL, error);
}

static bool add_file_line(struct policy *policy, const char *line, char **section, GError **error)
{
	g_autofree char *text = plain_line(line, error);
	if (!text || !text[0])
		return text != NULL;
	g_auto(GStrv) heading = match("^\\[(.*[^\\s].*)\\]$", text);
	if (!heading)
		return add_line(policy, text, *section, error);
	g_free(*section);
	*section = g_ascii_strcasecmp(unquoted(heading[1]), "total") ? g_strdup(heading[1]) : NULL;
	return true;
}

/* Returns NULL if it is not text. Windows PowerShell writes UTF-16. */
static char *as_text(const char *bytes, size_t size)
{
	if (size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0)) {
		gsize length = 0;
		g_autofree char *text =
			g_convert(bytes, (gssize)size, "UTF-8", "UTF-16", NULL, &length, NULL);
		return text && strlen(text) == length ? g_steal_pointer(&text) : NULL;
	}
	return memchr(bytes, 0, size) ? NULL : g_strndup(bytes, size);
}

bool policy_add_text(struct policy *policy, const char *name, const char *bytes, size_t size,
		     GError **error)
{
	g_autofree char *text = as_text(bytes, size);
	if (!text)
		return fail(error, "%s is not a text file; save it as UTF-8", name);
	g_autofree char *section = NULL;
	const char *at = text;
	for (unsigned number = 1; *at; number++) {
		size_t length = strcspn(at, "\r\n");
		g_autofree char *line = g_strndup(at, length);
		if (!add_file_line(policy, line, &section, error)) {
			g_prefix_error(error, "%s, line %u: ", name, number);
			return false;
		}
		at += length + (g_str_has_prefix(at + length, "\r\n") ? 2 : at[length] != '\0');
	}
	return true;
}

bool policy_add_file(struct policy *policy, const char *path, GError **error)
{
	SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	g_autoptr(GString) bytes = fd < 0 ? NULL : read_to_end(fd, MAX_POLICY_BYTES);
	if (bytes && !bytes->len)
		return fail(error,
			    "the budget file %s is empty; write a rule in it, or leave it out",
			    path);
	if (bytes)
		return policy_add_text(policy, path, bytes->str, bytes->len, error);
	return fail(error, "cannot read the budget file %s: %s", path,
		    errno == EFBIG ? "it is larger than 1 MB" : g_strerror(errno));
}
