#include "target/residence.h"

#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool read_kilobytes(const char *text, const char *key, int64_t *bytes)
{
	g_autofree char *field = proc_status_field(text, key);
	*bytes = field ? g_ascii_strtoll(field, NULL, 10) << 10 : 0;
	return field;
}

bool residence_of(pid_t pid, bool proportional, struct residence *residence)
{
	g_autofree char *text = proc_read(pid, proportional ? "smaps_rollup" : "status");
	return read_kilobytes(text, proportional ? "Pss_Anon" : "RssAnon",
			      &residence->anonymous_bytes) &&
	       read_kilobytes(text, proportional ? "Pss_Shmem" : "RssShmem",
			      &residence->shared_bytes);
}

/* As in "7f0000-7f1000 rw-p 00000000 00:00 0   [heap]". */
static struct mapping_residence parse_heading(const char *line)
{
	struct mapping_residence mapping = { 0 };
	g_auto(GStrv) words = g_strsplit(line, " ", 6);
	if (g_strv_length(words) < 5 || strlen(words[1]) != 4)
		return mapping;
	char *rest = NULL;
	mapping.span.start = g_ascii_strtoull(words[0], &rest, 16);
	mapping.span.end = g_ascii_strtoull(rest + (*rest == '-'), NULL, 16);
	mapping.inode = g_ascii_strtoull(words[4], NULL, 10);
	mapping.is_accessible = !g_str_has_prefix(words[1], "---");
	mapping.is_executable = words[1][2] == 'x';
	mapping.is_shared = words[1][3] == 's';
	const char *name = words[5] ? g_strchug(words[5]) : "";
	mapping.is_break = strcmp(name, "[heap]") == 0;
	mapping.is_stack = strcmp(name, "[stack]") == 0;
	return mapping;
}

static void parse_detail(const char *line, struct mapping_residence *mapping)
{
	const struct {
		const char *key;
		int64_t *bytes;
	} sizes[] = { { "Rss:", &mapping->resident_bytes },
		      { "Pss:", &mapping->proportional_bytes },
		      { "Anonymous:", &mapping->anonymous_bytes },
		      { "Swap:", &mapping->swapped_bytes } };
	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
		if (g_str_has_prefix(line, sizes[i].key))
			*sizes[i].bytes = g_ascii_strtoll(line + strlen(sizes[i].key), NULL, 10)
					  << 10;
	if (g_str_has_prefix(line, "VmFlags:"))
		mapping->is_device = strstr(line, " io") || strstr(line, " pf");
}

GArray *residence_by_mapping(pid_t pid)
{
	GArray *mappings = g_array_new(FALSE, FALSE, sizeof(struct mapping_residence));
	g_autofree char *text = proc_read(pid, "smaps");
	for (char *rest = text, *line = NULL; (line = strsep(&rest, "\n"));) {
		if (g_ascii_isupper(line[0]) && mappings->len) {
			parse_detail(line, &g_array_index(mappings, struct mapping_residence,
							  mappings->len - 1));
		} else if (line[0]) {
			struct mapping_residence mapping = parse_heading(line);
			g_array_append_val(mappings, mapping);
		}
	}
	return mappings;
}

bool share_address_space(pid_t first, pid_t second)
{
	return syscall(SYS_kcmp, first, second, KCMP_VM, 0, 0) == 0;
}
