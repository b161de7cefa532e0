#include "capture/entry.h"

#include "profile/packages.h"
#include "recording/installed_program.h"

#define MAX_CONSOLE_SCRIPT_BYTES 2048

static bool read_short_script(struct filesystem *filesystem, const char *path,
			      struct found_file *found)
{
	SCOPED_FOUND_FILE struct found_file status = { 0 };
	return !g_str_has_suffix(path, ".py") &&
	       !filesystem_look(filesystem, path, READING_STATUS, HURRIED, &status) &&
	       status.stamp.size <= MAX_CONSOLE_SCRIPT_BYTES &&
	       !filesystem_look(filesystem, path, READING_TEXT, HURRIED, found) &&
	       found->bytes->len <= MAX_CONSOLE_SCRIPT_BYTES;
}

void entry_learn(struct process *process, bool has_python_parent)
{
	g_auto(GStrv) command = proc_read_strings(process->pid, "cmdline");
	/* That is how a library starts its workers, as joblib does. */
	if (has_python_parent && entry_point_of(command).module)
		return;
	const char *name = entry_point_of(command).script;
	/* Most scripts are plainly neither installed nor an installer's, and need no look. */
	if (name && g_str_has_suffix(name, ".py") && !path_in_site_packages(name))
		return;
	g_autofree char *script = name ? filesystem_resolve(process->filesystem, name) : NULL;
	SCOPED_FOUND_FILE struct found_file found = { 0 };
	bool has_text = script && read_short_script(process->filesystem, script, &found);
	context_learn_program(process->context, command, script,
			      has_text ? found.bytes->str : NULL);
}
