#include "target/memory_room.h"

#include <fcntl.h>
#include <unistd.h>

#include "target/proc.h"

#define MAX_FILE_BYTES (1 << 20)

struct hierarchy {
	const char *controller, *mount, *limit, *usage, *reclaimable;
};

static const struct hierarchy hierarchies[] = {
	{ "::", "sys/fs/cgroup", "memory.max", "memory.current", "\ninactive_file " },
	{ ":memory:", "sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
	  "\ntotal_inactive_file " },
};

static char *read_file(const char *directory, const char *name)
{
	g_autofree char *path = g_build_filename(directory, name, NULL);
	SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	GString *text = fd < 0 ? NULL : read_to_end(fd, MAX_FILE_BYTES);
	return text ? g_string_free(text, FALSE) : NULL;
}

static int64_t room_in_group(const struct hierarchy *hierarchy, const char *directory)
{
	g_autofree char *limit = read_file(directory, hierarchy->limit);
	g_autofree char *usage = read_file(directory, hierarchy->usage);
	g_autofree char *details = read_file(directory, "memory.stat");
	if (!limit || !usage || !g_ascii_isdigit(limit[0]))
		return INT64_MAX;
	const char *cache = details ? strstr(details, hierarchy->reclaimable) : NULL;
	int64_t used =
		g_ascii_strtoll(usage, NULL, 10) -
		(cache ? g_ascii_strtoll(cache + strlen(hierarchy->reclaimable), NULL, 10) : 0);
	return g_ascii_strtoll(limit, NULL, 10) - MAX(used, 0);
}

static int64_t room_in_groups(const struct hierarchy *hierarchy, const char *root,
			      const char *memberships)
{
	const char *entry = strstr(memberships, hierarchy->controller);
	if (!entry)
		return INT64_MAX;
	entry += strlen(hierarchy->controller);
	g_autofree char *group = g_strndup(entry, strcspn(entry, "\n"));
	int64_t room = INT64_MAX;
	/* A container may have its own group mounted as the root, so that is tried too. */
	for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
		*end = '\0';
		g_autofree char *directory = g_build_filename(root, hierarchy->mount, group, NULL);
		int64_t here = room_in_group(hierarchy, directory);
		room = MIN(room, here);
	}
	return room;
}

int64_t memory_room_under(const char *root)
{
	g_autofree char *machine = read_file(root, "proc/meminfo");
	g_autofree char *available = proc_status_field(machine, "MemAvailable");
	g_autofree char *memberships = read_file(root, "proc/self/cgroup");
	int64_t room = available ? g_ascii_strtoll(available, NULL, 10) << 10 : INT64_MAX;
	for (size_t i = 0; memberships && i < G_N_ELEMENTS(hierarchies); i++) {
		int64_t in_groups = room_in_groups(&hierarchies[i], root, memberships);
		room = MIN(room, in_groups);
	}
	return MAX(room, 0);
}

int64_t memory_room_bytes(void)
{
	return memory_room_under("/");
}

void memory_room_offer_ourselves(void)
{
	static const char highest[] = "1000";
	SCOPED_FD int fd = proc_open(getpid(), "oom_score_adj", O_WRONLY);
	if (write(fd, highest, strlen(highest)) < 0)
		return; /* The limit that we set ourselves still holds. */
}
