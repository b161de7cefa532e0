#include "cli/commands/dump.h"

#include <errno.h>
#include <stdlib.h>

#include "dump/json.h"
#include "dump/text.h"

int command_dump(const struct options *options)
{
	g_autoptr(GError) error = NULL;
	if (!proc_check(&error)) {
		say("%s", error->message);
		return EXIT_FAILURE;
	}
	struct dump dump = dump_take(options->record.pids, &options->dump);
	(options->dump.json ? dump_write_json : dump_write_text)(&dump, &options->dump, stdout);
	bool done = fflush(stdout) == 0 && !ferror(stdout);
	if (!done)
		say("cannot write the dump: %s", g_strerror(errno));
	for (guint i = 0; i < dump.failures->len; i++)
		say("%s", g_array_index(dump.failures, struct dump_failure, i).message);
	done = done && !dump.failures->len;
	dump_clear(&dump);
	return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
