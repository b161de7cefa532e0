/* Reads the command line: first sorts its words into settings, then applies those in order. */
#include "cli/options/options.h"

#include "cli/options/config_file.h"
#include "cli/options/general_options.h"
#include "cli/options/option_table.h"
#include "cli/options/script.h"
#include "cli/options/settings.h"

static bool is_option(const char *word)
{
	return word[0] == '-' && word[1];
}

static bool is_separator(const char *word)
{
	return strcmp(word, "--") == 0 || strcmp(word, "---") == 0;
}

/* Reads the word at *cursor and any value, as in "--duration 5", "--duration=5" or "-p123". */
static struct setting read_setting(char ***cursor, unsigned commands)
{
	const char *word = *(*cursor)++;
	struct setting setting = { .word = word };
	if (!is_option(word))
		return setting;
	bool is_long = word[1] == '-';
	size_t length = is_long ? strcspn(word + 2, "=") : 1;
	g_autofree char *name = g_strndup(word + 1 + is_long, length);
	const char *rest = word + 1 + is_long + length;
	setting.option = is_long && length < 2 ? NULL : option_find(name, commands);
	if (rest[0])
		setting.value = rest + is_long;
	else if (setting.option && setting.option->value_name && **cursor &&
		 !is_separator(**cursor))
		setting.value = *(*cursor)++;
	return setting;
}

/* Scalene picks out its own options after the script too; any others are the script's. */
static void gather_after_script(struct options *options, char **cursor, GArray *settings)
{
	GPtrArray *script = options->scalene.script;
	bool is_separated = false;
	for (char **word = cursor; *word; word++)
		is_separated |= strcmp(*word, "---") == 0;
	const char *separator = is_separated ? "---" : "--";

	while (*cursor && strcmp(*cursor, separator) != 0) {
		char **next = cursor;
		struct setting setting = read_setting(&next, FOR(LAUNCH));
		bool is_ours = setting.option && setting.option->commands & FOR(LAUNCH) &&
			       (setting.word[1] == '-' || !setting.word[2]);
		if (is_ours && (is_separated || setting.option->is_scalenes)) {
			g_array_append_val(settings, setting);
			cursor = next;
			continue;
		}
		if (is_ours)
			say("%s goes to the program; if it is meant for scalene-bpf, put it first",
			    setting.word);
		g_ptr_array_add(script, *cursor++);
	}
	for (cursor += *cursor != NULL; *cursor; cursor++)
		g_ptr_array_add(script, *cursor);
}

static void gather_for_recording(struct options *options, char **cursor, GArray *settings)
{
	GPtrArray *script = options->scalene.script;
	/* In "python3 prog.py" the mistake is the missing "--", and prog.py is not our script. */
	bool has_stray_word = false;
	while (*cursor && !is_separator(*cursor) &&
	       (has_stray_word || !script_starts_at(*cursor))) {
		has_stray_word |= !is_option(*cursor);
		struct setting setting = read_setting(&cursor, FOR_RECORDING);
		g_array_append_val(settings, setting);
	}
	if (!*cursor)
		return;

	options->action = ACTION_LAUNCH;
	if (!is_separator(*cursor)) {
		if (strcmp(*cursor, "-m") == 0 && cursor[1] && !is_option(cursor[1]))
			g_ptr_array_add(script, *cursor++);
		g_ptr_array_add(script, *cursor++);
		gather_after_script(options, cursor, settings);
	} else if (strcmp(*cursor, "---") == 0 && cursor[1] && script_starts_at(cursor[1])) {
		while (*++cursor)
			g_ptr_array_add(script, *cursor);
	} else {
		options->command = cursor + 1;
	}
}

static void gather(struct options *options, char **cursor, GArray *settings)
{
	for (size_t action = 0; *cursor && action < G_N_ELEMENTS(command_names); action++)
		if (g_strcmp0(*cursor, command_names[action]) == 0)
			options->action = action;
	cursor += options->action != ACTION_ATTACH;

	if (FOR_RECORDING >> options->action & 1) {
		gather_for_recording(options, cursor, settings);
		if (!options->command && !options->scalene.script->len &&
		    settings_find(settings, "pid"))
			options->action = ACTION_ATTACH;
		return;
	}
	while (*cursor) {
		struct setting setting = read_setting(&cursor, 1U << options->action);
		g_array_append_val(settings, setting);
	}
}

static bool take_operand(struct options *options, const char *word, GError **error)
{
	if (FOR_RECORDING >> options->action & 1)
		return fail(error,
			    "\"%s\" is not a Python script; a command goes after --, as in "
			    "scalene-bpf -- python3 SCRIPT",
			    word);
	if ((FOR(CONTROL) | FOR(DOCTOR) | FOR(DUMP) | FOR(HEAP)) >> options->action & 1)
		return fail(error, "unexpected argument \"%s\"; a process goes after -p", word);
	if (options->action == ACTION_AGENT)
		return fail(error, "unexpected argument \"%s\"; a cgroup goes after --cgroup",
			    word);
	g_ptr_array_add(options->operands, (char *)word);
	return true;
}

static bool check_applies(const struct options *options, const struct option *option,
			  GError **error)
{
	if (option->commands >> options->action & 1)
		return true;
	if (options->action == ACTION_VIEW && option->commands & FOR_RECORDING)
		return fail(error, "--%s applies when recording, not to view; record again with it",
			    option->name);
	return fail(error, "--%s does not apply to %s; see scalene-bpf --help", option->name,
		    options->action == ACTION_LAUNCH   ? "a launch"
		    : options->action == ACTION_ATTACH ? "an attach"
						       : command_names[options->action]);
}

static bool apply(struct options *options, const struct setting *setting, GError **error)
{
	const struct option *option = setting->option;
	const char *value = setting->value;
	if (!option)
		return is_option(setting->word)
			       ? fail(error, "unknown option %s; see scalene-bpf --help",
				      setting->word)
			       : take_operand(options, setting->word, error);
	if (!check_applies(options, option, error))
		return false;
	if (value && !option->value_name)
		return fail(error, "--%s takes no value; remove \"%s\"", option->name, value);
	if (!value && option->value_name)
		return fail(error, "--%s needs a value: --%s %s", option->name, option->name,
			    option->value_name);
	const char *expected = option->set(options, value);
	if (expected && setting->place)
		return fail(error, "%s: %s expects %s, not \"%s\"", setting->place, setting->word,
			    expected, value);
	return !expected ||
	       fail(error, "--%s expects %s, not \"%s\"", option->name, expected, value);
}

static bool settle(struct options *options, GError **error)
{
	if (options->scalene.script->len && !script_settle(options, error))
		return false;
	if (options->command && !options->command[0])
		return fail(error, "no command after --; try scalene-bpf -- python3 SCRIPT");
	bool lacks_target = FOR_RECORDING >> options->action & 1 && !options->command &&
			    !options->record.pids->len;
	if (lacks_target && options->scalene.viewer)
		return !general_ask_help(options, NULL);
	if (lacks_target)
		return fail(error, "nothing to profile; try scalene-bpf -- python3 SCRIPT, "
				   "scalene-bpf -p PID or scalene-bpf --help");
	return back_end_options_settle(options, error) && scalene_options_settle(options, error) &&
	       record_options_settle(options, error) && report_options_settle(options, error) &&
	       gate_options_settle(options, error) && agent_options_settle(options, error);
}

bool options_parse(struct options *options, int argc, char **argv, GError **error)
{
	*options = (struct options){ .action = ACTION_ATTACH,
				     .arguments = argv,
				     .operands = g_ptr_array_new(),
				     .outputs = g_ptr_array_new(),
				     .strings = g_string_chunk_new(256) };
	record_options_init(options);
	gate_options_init(options);
	scalene_options_init(options);

	g_autoptr(GArray) settings = g_array_new(FALSE, FALSE, sizeof(struct setting));
	gather(options, argv + (argc > 0), settings);
	agent_options_init(options);
	if (!config_file_prepend(options, settings, error))
		return false;
	scalene_options_rename_outputs(options, settings);
	for (guint i = 0; i < settings->len; i++) {
		if (!apply(options, &g_array_index(settings, struct setting, i), error))
			return false;
		if (options->action == ACTION_HELP || options->action == ACTION_VERSION)
			return true;
	}
	return settle(options, error);
}

void options_clear(struct options *options)
{
	record_options_clear(options);
	back_end_options_clear(options);
	gate_options_clear(options);
	scalene_options_clear(options);
	g_clear_pointer(&options->operands, g_ptr_array_unref);
	g_clear_pointer(&options->outputs, g_ptr_array_unref);
	g_clear_pointer(&options->strings, g_string_chunk_free);
}
