#include "gate/problems.h"

static void add_sentence(GPtrArray *sentences, const char *format, va_list arguments)
{
	g_autofree char *raw = g_strdup_vprintf(format, arguments);
	char *text = printable(raw);
	if (g_ptr_array_find_with_equal_func(sentences, text, g_str_equal, NULL))
		g_free(text);
	else
		g_ptr_array_add(sentences, text);
}

void problems_warn(struct problems problems, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	add_sentence(problems.warnings, format, arguments);
	va_end(arguments);
}

void problems_refuse(struct problems problems, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	add_sentence(problems.errors, format, arguments);
	va_end(arguments);
}
