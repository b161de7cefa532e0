#include "target/elf_cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

struct entry {
	char *key;
	struct elf_file *file;
	GList link;
};

struct elf_cache {
	GHashTable *entries; /* key -> struct entry */
	GQueue by_use;       /* the latest first */
};

static void entry_destroy(void *data)
{
	struct entry *entry = data;
	elf_file_unref(entry->file);
	g_free(entry->key);
	g_free(entry);
}

struct elf_cache *elf_cache_create(void)
{
	struct elf_cache *cache = g_new0(struct elf_cache, 1);
	cache->entries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, entry_destroy);
	return cache;
}

void elf_cache_destroy(struct elf_cache *cache)
{
	if (!cache)
		return;
	g_hash_table_unref(cache->entries);
	g_free(cache);
}

/* Returns the handle if it is of the mapped inode; otherwise closes it. */
static int if_mapped(int handle, const struct mapping *mapping)
{
	struct stat status;
	if (handle >= 0 && (fstat(handle, &status) != 0 || status.st_ino != mapping->inode))
		close_fd(&handle);
	return handle;
}

/* Returns an O_PATH descriptor, or -1. */
static int find_mapped_file(pid_t pid, const struct filesystem *filesystem,
			    const struct mapping *mapping)
{
	/* These links reach even a deleted file, but the first needs more rights than a path. */
	g_autofree char *range = mapping_link(mapping);
	const char *const links[] = { range, "exe" };
	for (size_t i = 0; i < G_N_ELEMENTS(links); i++) {
		/* On an overlay the inode numbers may differ, so the name is proof enough. */
		g_autofree char *name = proc_readlink(pid, links[i]);
		int handle = proc_open(pid, links[i], O_PATH);
		if (g_strcmp0(name, mapping->path) != 0)
			handle = if_mapped(handle, mapping);
		if (handle >= 0)
			return handle;
	}
	g_autofree char *path = g_strconcat("root", mapping->path, NULL);
	int handle = if_mapped(proc_open(pid, path, O_PATH), mapping);
	if (handle < 0 && filesystem)
		handle = if_mapped(filesystem_open(filesystem, mapping->path), mapping);
	return handle;
}

static struct entry *find_entry(struct elf_cache *cache, int handle)
{
	/* To open a device can have side effects. */
	struct stat status;
	if (fstat(handle, &status) != 0 || !S_ISREG(status.st_mode))
		return NULL;
	/* An inode's number can be reused, and its contents rewritten. Either moves its ctime. */
	g_autofree char *key =
		g_strdup_printf("%jx:%jx:%jx:%jx.%lx", (uintmax_t)status.st_dev,
				(uintmax_t)status.st_ino, (uintmax_t)status.st_size,
				(uintmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
	struct entry *entry = g_hash_table_lookup(cache->entries, key);
	if (entry) {
		g_queue_unlink(&cache->by_use, &entry->link);
	} else {
		/* Without O_NONBLOCK, a lease on the file would hold us up. */
		g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", handle);
		struct elf_file *file =
			elf_file_create(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
		if (!file)
			return NULL;
		entry = g_new(struct entry, 1);
		*entry = (struct entry){ g_steal_pointer(&key), file, { .data = entry } };
		g_hash_table_insert(cache->entries, entry->key, entry);
	}
	g_queue_push_head_link(&cache->by_use, &entry->link);
	return entry;
}

bool elf_cache_open(struct elf_cache *cache, pid_t pid, const struct filesystem *filesystem,
		    const struct mapping *mapping, struct module *module)
{
	SCOPED_FD int handle = mapping->inode ? find_mapped_file(pid, filesystem, mapping) : -1;
	const struct entry *entry = handle >= 0 ? find_entry(cache, handle) : NULL;
	return entry && elf_file_place(entry->file, mapping, module);
}

void elf_cache_trim(struct elf_cache *cache)
{
	unsigned idle = 0;
	for (GList *link = cache->by_use.head; link;) {
		struct entry *entry = link->data;
		link = link->next;
		if (!elf_file_is_shared(entry->file) && ++idle > MAX_IDLE_FILES) {
			g_queue_unlink(&cache->by_use, &entry->link);
			g_hash_table_remove(cache->entries, entry->key);
		}
	}
}
