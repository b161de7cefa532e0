#include "cli/option_table.h"

static const char *ask_help(struct options *options, const char *value)
{
	options->help_topic = options->action;
	options->action = ACTION_HELP;
	return NULL;
}

static const char *ask_version(struct options *options, const char *value)
{
	options->action = ACTION_VERSION;
	return NULL;
}

static const char *set_config(struct options *options, const char *value)
{
	return NULL; /* the parser has read the file by now */
}

static const struct option general_option_table[] = {
	{ "config", "FILE", FOR_ALL, "read options from YAML; the command line wins",
	  .set = set_config, .letter = 'c' },
	{ "as-root", NULL, FOR_ALL, "under sudo, run and write as root", SETS(as_root) },
	{ "help", NULL, FOR_ALL, "show this help", .set = ask_help, .letter = 'h' },
	{ "help-advanced", NULL, FOR_ALL, "the same", .set = ask_help },
	{ "version", NULL, FOR_ALL, "show the version", .set = ask_version },
	{ 0 },
};

const struct option_group option_groups[] = {
	{ "Recording", record_option_table }, { "Reports", report_option_table },
	{ "Comparing", gate_option_table },   { "As in Scalene", scalene_option_table },
	{ "General", general_option_table },  { 0 },
};

const char *const command_names[ACTION_HELP] = {
	[ACTION_LAUNCH] = "run",  [ACTION_VIEW] = "view",   [ACTION_DIFF] = "diff",
	[ACTION_MERGE] = "merge", [ACTION_CONTROL] = "ctl", [ACTION_DOCTOR] = "doctor",
};

const struct option *option_find(const char *name, unsigned commands)
{
	const struct option *found = NULL;
	for (const struct option_group *group = option_groups; group->title; group++) {
		for (const struct option *option = group->rows; option->name; option++) {
			bool is_letter = name[0] && !name[1] && name[0] == option->letter;
			if (!is_letter && strcmp(name, option->name) != 0)
				continue;
			if (option->commands & commands)
				return option;
			found = option;
		}
	}
	return found;
}

const char *option_set(const struct option *option, struct options *options, const char *value)
{
	if (option->set)
		return option->set(options, value);
	G_STRUCT_MEMBER(bool, options, option->flag) = true;
	return NULL;
}

const struct setting *settings_find(const GArray *settings, const char *name)
{
	for (guint i = settings->len; i-- > 0;) {
		const struct setting *setting = &g_array_index(settings, struct setting, i);
		if (setting->option && strcmp(setting->option->name, name) == 0)
			return setting;
	}
	return NULL;
}
