/* What stays open over a long run, and that one file is never taken for another. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "target/elf/elf_cache.h"

static unsigned open_descriptors(void)
{
	unsigned count = 0;
	g_autoptr(GDir) directory = g_dir_open("/proc/self/fd", 0, NULL);
	while (g_dir_read_name(directory))
		count++;
	return count;
}

static void fill(int fd, const char *original)
{
	g_autofree char *bytes = NULL;
	size_t size = 0;
	cr_assert(g_file_get_contents(original, &bytes, &size, NULL));
	cr_assert_eq(pwrite(fd, bytes, size, 0), (ssize_t)size);
	cr_assert_eq(ftruncate(fd, (off_t)size), 0);
}

/* Maps the file into our own process for a moment. */
static struct elf_file *open_mapped(struct elf_cache *cache, int fd)
{
	size_t size = (size_t)lseek(fd, 0, SEEK_END);
	void *address = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	g_autoptr(GArray) mappings = proc_mappings(getpid());
	struct module module = { 0 };
	elf_cache_open(cache, getpid(), NULL, spans_find(mappings, (uintptr_t)address), &module);
	munmap(address, size);
	return module.file;
}

static struct elf_file *open_new_copy(struct elf_cache *cache)
{
	g_autofree char *path = NULL;
	SCOPED_FD int fd = g_file_open_tmp(NULL, &path, NULL);
	fill(fd, "/bin/true");
	struct elf_file *file = open_mapped(cache, fd);
	unlink(path);
	return file;
}

Test(elf_cache, keeps_few_idle_files_and_all_that_are_in_use)
{
	struct elf_cache *cache = elf_cache_create();
	struct elf_file *held = elf_file_ref(open_new_copy(cache));
	unsigned before = open_descriptors();
	for (int i = 0; i < 5 * MAX_IDLE_FILES; i++) {
		cr_assert(open_new_copy(cache));
		elf_cache_trim(cache);
	}
	cr_expect_eq(open_descriptors(), before + MAX_IDLE_FILES);
	cr_expect(elf_file_is_shared(held));
	elf_file_unref(held);
	elf_cache_destroy(cache);
	cr_expect_eq(open_descriptors(), before - 1);
}

Test(elf_cache, reads_an_inode_again_when_it_holds_another_file)
{
	struct elf_cache *cache = elf_cache_create();
	g_autofree char *path = NULL;
	SCOPED_FD int fd = g_file_open_tmp(NULL, &path, NULL);
	fill(fd, "/etc/passwd");
	cr_expect_null(open_mapped(cache, fd));
	fill(fd, "/bin/true");
	struct elf_file *first = open_mapped(cache, fd);
	cr_assert(first);
	cr_expect_eq(open_mapped(cache, fd), first);

	/* The same size and modification time, as `cp -p` can leave it. */
	struct stat status;
	fstat(fd, &status);
	g_usleep(20000);
	fill(fd, "/bin/false");
	cr_assert_eq(ftruncate(fd, status.st_size), 0);
	futimens(fd, (struct timespec[]){ status.st_atim, status.st_mtim });
	struct elf_file *second = open_mapped(cache, fd);
	cr_expect(second && second != first);
	unlink(path);
	elf_cache_destroy(cache);
}

Test(filesystem, processes_with_one_root_share_its_descriptor)
{
	struct filesystem *many[100];
	unsigned before = open_descriptors();
	for (size_t i = 0; i < G_N_ELEMENTS(many); i++)
		many[i] = filesystem_of(getpid());
	cr_expect_eq(open_descriptors(), before + 1);
	for (size_t i = 0; i < G_N_ELEMENTS(many); i++) {
		cr_expect(filesystem_has(many[i], "/etc/passwd"));
		filesystem_unref(many[i]);
	}
	cr_expect_eq(open_descriptors(), before);
}
