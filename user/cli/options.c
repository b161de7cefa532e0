/* Reads the command line against the option tables. */
#include "cli/option_table.h"

static const char *ask_help(struct options *options, const char *value)
{
	options->action = ACTION_HELP;
	return NULL;
}

static const char *ask_version(struct options *options, const char *value)
{
	options->action = ACTION_VERSION;
	return NULL;
}

static const struct option general_option_table[] = {
	{ "as-root", NULL, FOR_ALL, "under sudo, run and write as root", SETS(as_root) },
	{ "help", NULL, FOR_ALL, "show this help", .set = ask_help, .letter = 'h' },
	{ "version", NULL, FOR_ALL, "show the version", .set = ask_version },
	{ 0 },
};

static const struct {
	const char *title;
	const struct option *rows;
} tables[] = {
	{ "Recording", record_option_table }, { "Reports", report_option_table },
	{ "Comparing", gate_option_table },   { "As in Scalene", scalene_option_table },
	{ "General", general_option_table },
};

static const char *const command_names[] = {
	[ACTION_VIEW] = "view",   [ACTION_DIFF] = "diff",     [ACTION_MERGE] = "merge",
	[ACTION_CONTROL] = "ctl", [ACTION_DOCTOR] = "doctor",
};

void options_print_table(FILE *out)
{
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
		fprintf(out, "\n%s:\n", tables[i].title);
		for (const struct option *option = tables[i].rows; option->name; option++) {
			g_autofree char *usage = g_strdup_printf(
				"%c%c%c --%s %s", option->letter ? '-' : ' ',
				option->letter ? option->letter : ' ', option->letter ? ',' : ' ',
				option->name, option->value_name ? option->value_name : "");
			fprintf(out, "  %-28s %s\n", usage, option->help);
		}
	}
}

/* Sets *value if the word holds one too, as in "--duration=5" or "-p123". */
static bool spells(const char *word, const struct option *option, const char **value)
{
	size_t length = strlen(option->name);
	if (word[1] == option->letter) {
		*value = word[2] ? word + 2 : NULL;
		return true;
	}
	if (word[1] != '-' || strncmp(word + 2, option->name, length) != 0 ||
	    (word[2 + length] && word[2 + length] != '='))
		return false;
	*value = word[2 + length] ? word + 3 + length : NULL;
	return true;
}

/* Of several rows with one name, it prefers the one for this command. */
static const struct option *find_option(const char *word, enum action action, const char **value)
{
	const struct option *found = NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		for (const struct option *option = tables[i].rows; option->name; option++)
			if (!(found && found->commands >> action & 1) &&
			    spells(word, option, value))
				found = option;
	return found;
}

/* Takes the option at *cursor, and its value. */
static bool take_option(struct options *options, char ***cursor, GError **error)
{
	const char *word = *(*cursor)++;
	const char *value = NULL;
	const struct option *option = find_option(word, options->action, &value);
	if (!option)
		return fail(error, "unknown option %s; see scalene-bpf --help", word);
	const char *command = command_names[options->action];
	if (options->action == ACTION_VIEW && !(option->commands & FOR(VIEW)) &&
	    option->commands & FOR_RECORDING)
		return fail(error, "--%s applies when recording, not to view; record again with it",
			    option->name);
	if (!(option->commands >> options->action & 1))
		return fail(error, "--%s does not apply to %s; see scalene-bpf --help",
			    option->name,
			    command            ? command
			    : options->command ? "a launch"
					       : "an attach");
	if (value && !option->value_name)
		return fail(error, "--%s takes no value; remove \"%s\"", option->name, value);
	if (!value && option->value_name) {
		if (!**cursor || strcmp(**cursor, "--") == 0)
			return fail(error, "--%s needs a value: --%s %s", option->name,
				    option->name, option->value_name);
		value = *(*cursor)++;
	}
	if (!option->set) {
		G_STRUCT_MEMBER(bool, options, option->flag) = true;
		return true;
	}
	const char *expected = option->set(options, value);
	return !expected ||
	       fail(error, "--%s expects %s, not \"%s\"", option->name, expected, value);
}

static bool take_operand(struct options *options, char *word, GError **error)
{
	if (FOR_RECORDING >> options->action & 1)
		return fail(error,
			    "unexpected argument \"%s\"; a command goes after --, as in "
			    "scalene-bpf -- python3 SCRIPT",
			    word);
	if (options->action == ACTION_CONTROL || options->action == ACTION_DOCTOR)
		return fail(error, "unexpected argument \"%s\"; a process goes after -p", word);
	g_ptr_array_add(options->operands, word);
	return true;
}

static bool settle(struct options *options, GError **error)
{
	if (options->action == ACTION_LAUNCH && !options->command[0])
		return fail(error, "no command after --; try scalene-bpf -- python3 SCRIPT");
	if (options->action == ACTION_ATTACH && !options->record.pids->len)
		return fail(error, "nothing to profile; try scalene-bpf -- python3 SCRIPT, "
				   "scalene-bpf -p PID or scalene-bpf --help");
	return scalene_options_settle(options, error) && record_options_settle(options, error) &&
	       report_options_settle(options, error) && gate_options_settle(options, error);
}

bool options_parse(struct options *options, int argc, char **argv, GError **error)
{
	*options = (struct options){ .action = ACTION_ATTACH,
				     .arguments = argv,
				     .operands = g_ptr_array_new(),
				     .outputs = g_ptr_array_new() };
	record_options_init(options);
	report_options_init(options);
	gate_options_init(options);
	scalene_options_init(options);

	char **cursor = argv + (argc > 0);
	for (size_t action = 0; *cursor && action < G_N_ELEMENTS(command_names); action++)
		if (g_strcmp0(*cursor, command_names[action]) == 0)
			options->action = action;
	cursor += options->action != ACTION_ATTACH;
	for (char **word = cursor; *word && options->action == ACTION_ATTACH; word++) {
		if (strcmp(*word, "--") == 0) {
			options->action = ACTION_LAUNCH;
			options->command = word + 1;
		}
	}

	while (*cursor && cursor + 1 != options->command) {
		bool is_option = (*cursor)[0] == '-' && (*cursor)[1];
		if (is_option ? !take_option(options, &cursor, error)
			      : !take_operand(options, *cursor++, error))
			return false;
		if (options->action == ACTION_HELP || options->action == ACTION_VERSION)
			return true;
	}
	return settle(options, error);
}

void options_clear(struct options *options)
{
	record_options_clear(options);
	report_options_clear(options);
	gate_options_clear(options);
	scalene_options_clear(options);
	g_clear_pointer(&options->operands, g_ptr_array_unref);
	g_clear_pointer(&options->outputs, g_ptr_array_unref);
}
