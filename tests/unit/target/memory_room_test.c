#include <criterion/criterion.h>
#include <ftw.h>
#include <stdio.h>

#include "target/memory_room.h"

static void put(const char *root, const char *name, const char *text)
{
	g_autofree char *path = g_build_filename(root, name, NULL);
	g_autofree char *directory = g_path_get_dirname(path);
	cr_assert(g_mkdir_with_parents(directory, 0700) == 0 &&
		  g_file_set_contents(path, text, -1, NULL));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	return remove(path);
}

Test(memory_room, is_the_least_of_the_machine_and_each_group_above_us)
{
	g_autofree char *root = g_dir_make_tmp(NULL, NULL);
	put(root, "proc/meminfo", "MemTotal: 9 kB\nMemAvailable:   8 kB\n");
	put(root, "proc/self/cgroup", "4:memory:/old\n0::/pod/app\n");
	put(root, "sys/fs/cgroup/pod/app/memory.max", "max\n");
	put(root, "sys/fs/cgroup/pod/app/memory.current", "100\n");
	cr_expect_eq(memory_room_under(root), 8192);
	put(root, "sys/fs/cgroup/pod/memory.max", "5000\n");
	put(root, "sys/fs/cgroup/pod/memory.current", "4000\n");
	put(root, "sys/fs/cgroup/pod/memory.stat", "anon 1\ninactive_file 500\n");
	cr_expect_eq(memory_room_under(root), 1500);
	put(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n");
	put(root, "sys/fs/cgroup/memory/memory.usage_in_bytes", "900\n");
	cr_expect_eq(memory_room_under(root), 0);
	nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
