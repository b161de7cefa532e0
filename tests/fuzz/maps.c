/* The text of /proc/PID/maps and /proc/PID/status, in which the target chooses the names. */
#include "fuzz.h"
#include "target/proc.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, size);
	g_autoptr(GArray) mappings = mappings_parse(text);
	for (guint i = 0; i < mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
		g_assert_null(strchr(mapping->path, '\n'));
		const struct mapping *found = spans_find(mappings, mapping->span.start);
		g_assert_true(!found || span_has(found->span, mapping->span.start));
	}
	g_free(proc_status_field(text, "Uid"));
	return 0;
}
