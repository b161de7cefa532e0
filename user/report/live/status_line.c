#include "report/live/status_line.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "report/terminal.h"
#include "util/streams.h"

#define FIRST_UPDATE_NS NS_PER_SEC
#define UPDATE_PAUSE_NS (NS_PER_SEC / 4)
#define ERASE_LINE "\r\033[K"

struct status_line status_line_start(bool launched, int64_t duration_ns)
{
	return (struct status_line){
		.enabled = isatty(STDERR_FILENO) && g_strcmp0(getenv("TERM"), "dumb") != 0 &&
			   !(launched && isatty(STDOUT_FILENO)),
		.duration_ns = duration_ns,
		.next_ns = FIRST_UPDATE_NS,
	};
}

void status_line_update(struct status_line *line, struct live_progress progress)
{
	if (!line->enabled || progress.elapsed_ns < line->next_ns)
		return;
	line->next_ns = progress.elapsed_ns + UPDATE_PAUSE_NS;
	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	if ((foreground > 0 && foreground != getpgrp()) || stderr_is_behind())
		return;

	g_autoptr(GString) text = g_string_new(NULL);
	g_string_printf(text, "scalene-bpf: %" PRId64 "s", progress.elapsed_ns / NS_PER_SEC);
	if (line->duration_ns)
		g_string_append_printf(text, " of %.0fs", (double)line->duration_ns / NS_PER_SEC);
	g_string_append_printf(text, ", %" PRIu64 " samples", progress.samples);
	g_autofree char *footprint = format_size(progress.footprint_mb);
	if (!progress.on)
		g_string_append(text, ", switched off");
	if (progress.has_memory)
		g_string_append_printf(text, ", %s held", footprint);
	g_string_append(text, "; Ctrl-C for the report");

	struct winsize window;
	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col)
		g_string_truncate(text, window.ws_col - 1U);
	stderr_put(g_string_append_c(g_string_prepend(text, ERASE_LINE), '\r')->str);
	line->visible = true;
}

void status_line_erase(struct status_line *line)
{
	if (line->visible)
		stderr_put(ERASE_LINE);
	line->visible = false;
}
