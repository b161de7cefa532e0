#include "cli/doctor/checklist.h"

#include <stdio.h>

static void print_line(const char *mark, const char *topic, const char *text)
{
	g_autofree char *safe = printable(text);
	printf("%-5s %-14s %s\n", mark, topic, safe);
}

static void print_row(const char *mark, const char *topic, const char *format, va_list values)
{
	g_autofree char *text = g_strdup_vprintf(format, values);
	print_line(mark, topic, text);
}

void checklist_row(struct checklist *list, enum check_status status, const char *topic,
		   const char *format, ...)
{
	static const char *const marks[] = { "ok", "note", "FAIL" };
	list->failures += status == CHECK_FAIL;
	va_list values;
	va_start(values, format);
	print_row(marks[status], topic, format, values);
	va_end(values);
}

void checklist_remedy(const char *format, ...)
{
	va_list values;
	va_start(values, format);
	print_row("", "  remedy:", format, values);
	va_end(values);
}

void checklist_detail(const GError *error)
{
	print_line("", "  detail:", error->message);
}
