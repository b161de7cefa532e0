#include "target/elf/elf_cache.h"

#include <errno.h>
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

struct search {
	pid_t pid;
	const struct filesystem *filesystem;
	const struct mapping *mapping;
};

/* `link` is a name in /proc/PID, or NULL for the mapping's path in the target's filesystem. */
static struct reading ask(const struct search *search, const char *link, enum reading_kind kind)
{
	/* With no interpreter there is no profile, while a function's name can come later. */
	enum haste haste = search->filesystem ? HURRIED : PATIENT;
	if (!link)
		return search->filesystem ? filesystem_ask(search->filesystem,
							   search->mapping->path, kind, haste)
					  : reading_failed(ENOENT);
	struct reading_request request = { .kind = kind };
	g_snprintf(request.path, sizeof(request.path), "/proc/%d/%s", search->pid, link);
	return readers_ask(&request, -1, search->mapping, haste);
}

/* An inode's number can be reused, and its contents rewritten. Either moves its ctime. */
static char *key_of(const struct stat *status)
{
	return g_strdup_printf("%jx:%jx:%jx:%jx.%lx", (uintmax_t)status->st_dev,
			       (uintmax_t)status->st_ino, (uintmax_t)status->st_size,
			       (uintmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
}

static int add_entry(struct elf_cache *cache, struct reading *reading, const char *key)
{
	if (reading->answer.failure)
		return reading->answer.failure;
	g_autofree char *its_key = key_of(&reading->answer.status);
	if (strcmp(its_key, key) != 0)
		return ESTALE;
	struct elf_file *file = elf_file_create(reading->fds[READING_CONTENTS]);
	reading->fds[READING_CONTENTS] = -1;
	if (!file)
		return ENOEXEC;
	if (reading->answer.is_copy) {
		elf_file_set_original(file, reading->fds[READING_HANDLE]);
		reading->fds[READING_HANDLE] = -1;
	}
	struct entry *entry = g_new(struct entry, 1);
	*entry = (struct entry){ g_steal_pointer(&its_key), file, { .data = entry } };
	g_hash_table_insert(cache->entries, entry->key, entry);
	g_queue_push_head_link(&cache->by_use, &entry->link);
	return 0;
}

/* Makes the mapped file the latest by use, if the link leads to it. Returns an errno, or 0. */
static int use_through(struct elf_cache *cache, const struct search *search, const char *link)
{
	SCOPED_READING struct reading found = ask(search, link, READING_STATUS);
	if (found.answer.failure)
		return found.answer.failure;
	/* On an overlay the inode numbers may differ, so the name is proof enough. */
	g_autofree char *name = link ? proc_readlink(search->pid, link) : NULL;
	if (g_strcmp0(name, search->mapping->path) != 0 &&
	    found.answer.status.st_ino != search->mapping->inode)
		return ESTALE;

	g_autofree char *key = key_of(&found.answer.status);
	struct entry *entry = g_hash_table_lookup(cache->entries, key);
	if (!entry) {
		SCOPED_READING struct reading opened = ask(search, link, READING_ELF);
		return add_entry(cache, &opened, key);
	}
	g_queue_unlink(&cache->by_use, &entry->link);
	g_queue_push_head_link(&cache->by_use, &entry->link);
	return 0;
}

bool elf_cache_open(struct elf_cache *cache, pid_t pid, const struct filesystem *filesystem,
		    const struct mapping *mapping, struct module *module)
{
	/* The first two reach even a deleted file, but the first needs more rights than a path. */
	g_autofree char *range = mapping_link(mapping);
	g_autofree char *path = g_strconcat("root", mapping->path, NULL);
	const char *const links[] = { range, "exe", path, NULL };
	struct search search = { pid, filesystem, mapping };
	int failure = ENOENT;
	for (size_t i = 0; mapping->inode && i < G_N_ELEMENTS(links); i++) {
		failure = use_through(cache, &search, links[i]);
		if (!failure || failure == ETIMEDOUT || failure == ENOEXEC)
			break;
	}
	const struct entry *entry = failure ? NULL : g_queue_peek_head(&cache->by_use);
	errno = failure;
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
