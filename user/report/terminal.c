#include "report/terminal.h"

#include <math.h>

static const char *const ink_codes[] = {
	[INK_BOLD] = "1",    [INK_FAINT] = "2",   [INK_PYTHON] = "34", [INK_NATIVE] = "32",
	[INK_SYSTEM] = "33", [INK_MEMORY] = "35", [INK_HOT] = "1;31",  [INK_WARNING] = "33",
};

static int character_width(const char *at)
{
	gunichar character = g_utf8_get_char(at);
	return g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
}

int text_width(const char *text)
{
	int width = 0;
	for (const char *at = text; *at; at = g_utf8_next_char(at))
		width += character_width(at);
	return width;
}

void terminal_pad(struct terminal *terminal, int spaces)
{
	terminal->spaces_owed += MAX(spaces, 0);
	terminal->column += MAX(spaces, 0);
}

void terminal_put(struct terminal *terminal, enum ink ink, const char *text)
{
	g_autofree char *safe = printable(text);
	int room = terminal->style.width - terminal->column;
	if (!safe[0] || room <= 0)
		return;
	bool cut = text_width(safe) > room;
	const char *end = safe;
	int width = 0;
	for (; *end && width + character_width(end) <= room - cut; end = g_utf8_next_char(end))
		width += character_width(end);

	bool inked = terminal->style.colour && ink != INK_PLAIN;
	fprintf(terminal->out, "%*s", terminal->spaces_owed, "");
	if (inked)
		fprintf(terminal->out, "\033[%sm", ink_codes[ink]);
	fprintf(terminal->out, "%.*s%s%s", (int)(end - safe), safe, cut ? "…" : "",
		inked ? "\033[0m" : "");
	terminal->spaces_owed = 0;
	terminal->column += width + cut;
}

void terminal_put_right(struct terminal *terminal, enum ink ink, const char *text, int width)
{
	terminal_pad(terminal, width - text_width(text));
	terminal_put(terminal, ink, text);
}

void terminal_put_tail(struct terminal *terminal, enum ink ink, const char *text, int width)
{
	g_autofree char *safe = printable(text);
	const char *start = safe;
	int end_column = terminal->column + width;
	int excess = text_width(safe) - width;
	if (excess > 0) {
		terminal_put(terminal, ink, "…");
		for (excess++; excess > 0 && *start; start = g_utf8_next_char(start))
			excess -= character_width(start);
	}
	terminal_put(terminal, ink, start);
	terminal_pad(terminal, end_column - terminal->column);
}

void terminal_end_line(struct terminal *terminal)
{
	fputc('\n', terminal->out);
	terminal->column = terminal->spaces_owed = 0;
}

void terminal_paragraph(struct terminal *terminal, enum ink ink, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *safe = printable(text);
	g_auto(GStrv) words = g_strsplit(safe, " ", -1);

	g_autoptr(GString) line = g_string_new(NULL);
	for (char **word = words; *word; word++) {
		if (line->len && terminal->column + text_width(line->str) + 1 + text_width(*word) >
					 terminal->style.width) {
			terminal_put(terminal, ink, line->str);
			terminal_end_line(terminal);
			terminal_pad(terminal, 2);
			g_string_truncate(line, 0);
		}
		g_string_append_printf(line, "%s%s", line->len ? " " : "", *word);
	}
	terminal_put(terminal, ink, line->str);
	terminal_end_line(terminal);
}

/* Three significant digits, but never an exponent. */
static char *three_digits(double value, const char *unit)
{
	return g_strdup_printf("%.*f%s", (value < 99.95) + (value < 9.995), value, unit);
}

char *format_seconds(double seconds)
{
	if (seconds < 0.0995)
		return g_strdup_printf("%.0fms", seconds * 1000);
	return seconds < 36000 ? three_digits(seconds, "s") : three_digits(seconds / 3600, "h");
}

char *format_size(double mb)
{
	if (mb < 999.5 / 1024)
		return g_strdup_printf("%.0fK", mb * 1024);
	if (mb < 999.5)
		return three_digits(mb, "M");
	return mb < 999.5 * 1024 ? three_digits(mb / 1024, "G")
				 : three_digits(mb / 1024 / 1024, "T");
}

char *format_sparkline(const GArray *points, int width)
{
	static const char *const marks[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	double peak = 0;
	for (guint i = 0; points && i < points->len; i++)
		peak = MAX(peak, g_array_index(points, struct point, i).mb);
	GString *line = g_string_new(NULL);
	for (size_t mark = 0; points && peak > 0 && mark < (size_t)width; mark++) {
		size_t first = mark * points->len / (size_t)width;
		size_t end = MAX((mark + 1) * points->len / (size_t)width, first + 1);
		double most = 0;
		for (size_t i = first; i < end; i++)
			most = MAX(most, g_array_index(points, struct point, i).mb);
		g_string_append(line, marks[lround(most / peak * 7)]);
	}
	return g_string_free(line, FALSE);
}
