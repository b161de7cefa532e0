#include "target/proc.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define MAX_PROC_FILE_BYTES (256U << 20)

bool proc_check(GError **error)
{
	/* This lists our number in each PID namespace, from that of /proc down to our own. */
	g_autofree char *status = NULL;
	g_file_get_contents("/proc/self/status", &status, NULL, NULL);
	g_autofree char *numbers = proc_status_field(status, "NSpid");
	if (status && !(numbers && strchr(numbers, '\t')))
		return true;
	return fail(error, "/proc is missing or belongs to another PID namespace; mount this one's "
			   "with `mount -t proc proc /proc`, or use `unshare --mount-proc`");
}

int proc_open(pid_t pid, const char *name, int flags)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	return open(path, flags | O_CLOEXEC);
}

static GString *read_whole(pid_t pid, const char *name)
{
	SCOPED_FD int fd = proc_open(pid, name, O_RDONLY);
	return fd < 0 ? NULL : read_to_end(fd, MAX_PROC_FILE_BYTES);
}

char *proc_read(pid_t pid, const char *name)
{
	GString *text = read_whole(pid, name);
	return text ? g_string_free(text, FALSE) : NULL;
}

char *proc_readlink(pid_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	return g_file_read_link(path, NULL);
}

char **proc_read_strings(pid_t pid, const char *name)
{
	g_autoptr(GString) text = read_whole(pid, name);
	GPtrArray *strings = g_ptr_array_new();
	for (size_t at = 0; text && at < text->len; at += strlen(text->str + at) + 1)
		g_ptr_array_add(strings, g_strdup(text->str + at));
	g_ptr_array_add(strings, NULL);
	return (char **)g_ptr_array_free(strings, FALSE);
}

char *proc_status_field(const char *status, const char *key)
{
	g_autofree char *label = g_strdup_printf("\n%s:", key);
	const char *value = status ? strstr(status, label) : NULL;
	if (!value)
		return NULL;
	value += strlen(label);
	return g_strstrip(g_strndup(value, strcspn(value, "\n")));
}

bool proc_stat_read(int fd, struct proc_stat *stat)
{
	char text[1024] = "";
	char *name = pread(fd, text, sizeof(text) - 1, 0) > 0 ? strchr(text, '(') : NULL;
	char *name_end = name ? strrchr(name, ')') : NULL;
	if (!name_end || strlen(name_end) < strlen(") R "))
		return false;
	*name_end = '\0';
	g_strlcpy(stat->name, name + 1, sizeof(stat->name));
	stat->state = name_end[2];
	char *cursor = name_end + 3;
	for (int i = 0; i < STAT_FIELDS; i++)
		stat->fields[i] = g_ascii_strtoull(cursor, &cursor, 10);
	return true;
}

bool proc_stat_of(pid_t pid, struct proc_stat *stat)
{
	SCOPED_FD int fd = proc_open(pid, "stat", O_RDONLY);
	return proc_stat_read(fd, stat);
}

int64_t proc_age_ns(pid_t pid)
{
	struct proc_stat stat;
	struct timespec now;
	if (!proc_stat_of(pid, &stat) || clock_gettime(CLOCK_BOOTTIME, &now) != 0)
		return 0;
	return now.tv_sec * NS_PER_SEC + now.tv_nsec -
	       (int64_t)stat.fields[STAT_START_TIME] * (NS_PER_SEC / sysconf(_SC_CLK_TCK));
}

pid_t proc_parent(pid_t pid)
{
	struct proc_stat stat;
	return proc_stat_of(pid, &stat) ? (pid_t)stat.fields[STAT_PARENT] : -1;
}

GArray *proc_descendants(pid_t pid)
{
	/* /proc/PID/task/TID/children would be quicker, but not every kernel has it. */
	struct link {
		pid_t child, parent;
	};
	g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(struct link));
	g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
	for (const char *name = NULL; processes && (name = g_dir_read_name(processes));) {
		struct link link = { .child = (pid_t)g_ascii_strtoll(name, NULL, 10) };
		if (link.child > 0 && link.child != pid &&
		    (link.parent = proc_parent(link.child)) > 0)
			g_array_append_val(links, link);
	}

	GArray *found = g_array_new(FALSE, FALSE, sizeof(pid_t));
	g_array_append_val(found, pid);
	for (guint next = 0; next < found->len; next++) {
		for (guint i = 0; i < links->len; i++) {
			const struct link *link = &g_array_index(links, struct link, i);
			if (link->parent == g_array_index(found, pid_t, next))
				g_array_append_val(found, link->child);
		}
	}
	return g_array_remove_index(found, 0);
}

bool memory_read(int memory_fd, uint64_t address, void *to, size_t size)
{
	return address <= INT64_MAX && pread(memory_fd, to, size, (off_t)address) == (ssize_t)size;
}

static int compare_address_to_span(const void *address, const void *span)
{
	uint64_t at = *(const uint64_t *)address;
	return at < ((const struct span *)span)->start ? -1
						       : at >= ((const struct span *)span)->end;
}

void *spans_find(const GArray *spans, uint64_t address)
{
	return spans->len
		       ? bsearch(&address, spans->data, spans->len,
				 g_array_get_element_size((GArray *)spans), compare_address_to_span)
		       : NULL;
}

char *mapping_link(const struct mapping *mapping)
{
	return g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64, mapping->span.start,
			       mapping->span.end);
}

static void mapping_clear(void *mapping)
{
	g_free(((struct mapping *)mapping)->path);
}

/* Reads a number and steps over the one character that ends it. */
static uint64_t take_number(char **cursor, unsigned base)
{
	uint64_t number = g_ascii_strtoull(*cursor, cursor, base);
	*cursor += **cursor != '\0';
	return number;
}

static GArray *parse_mappings(const char *maps_text, bool only_executable)
{
	GArray *mappings = g_array_new(FALSE, FALSE, sizeof(struct mapping));
	g_array_set_clear_func(mappings, mapping_clear);
	g_auto(GStrv) lines = g_strsplit(maps_text, "\n", -1);
	for (char **line = lines; *line; line++) {
		struct mapping mapping = { 0 };
		char *cursor = *line;
		mapping.span.start = take_number(&cursor, 16);
		mapping.span.end = take_number(&cursor, 16);
		if (strnlen(cursor, 5) < 5 || (only_executable && cursor[2] != 'x'))
			continue;
		cursor += strlen("r-xp ");
		mapping.file_offset = take_number(&cursor, 16);
		mapping.device = take_number(&cursor, 16) << 32;
		mapping.device |= take_number(&cursor, 16);
		mapping.inode = take_number(&cursor, 10);
		mapping.path = g_strdup(cursor + strspn(cursor, " "));
		g_array_append_val(mappings, mapping);
	}
	return mappings;
}

GArray *mappings_parse(const char *maps_text)
{
	return parse_mappings(maps_text, true);
}

static GArray *read_mappings(pid_t pid, bool only_executable)
{
	g_autofree char *text = proc_read(pid, "maps");
	return parse_mappings(text ? text : "", only_executable);
}

GArray *proc_mappings(pid_t pid)
{
	return read_mappings(pid, false);
}

GArray *proc_code_mappings(pid_t pid)
{
	return read_mappings(pid, true);
}
