/* A Python file's bytes, and any text on its way to a terminal. */
#include "recording/source_text.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GString) bytes = g_string_new_len((const char *)data, (gssize)size);
	g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
	source_text_split(bytes, lines);
	for (guint i = 0; i < lines->len; i++) {
		const char *line = lines->pdata[i];
		g_assert_true(g_utf8_validate(line, -1, NULL));
		g_assert_true(strcspn(line, "\r\n") == strlen(line) - 1);
	}
	g_autofree char *safe = printable(bytes->str);
	g_assert_true(g_utf8_validate(safe, -1, NULL) && !strpbrk(safe, "\033\r\a"));
	return 0;
}
