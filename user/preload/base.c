#include "preload/base.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <time.h>

struct next_functions next;

static spawner *find_spawner(const char *name)
{
	void *found = dlsym(RTLD_NEXT, name);
#ifdef __x86_64__
	/* Before glibc 2.36, dlsym() gives the oldest version, which runs any file as a script. */
	if (found == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5"))
		found = dlvsym(RTLD_NEXT, name, "GLIBC_2.15");
#endif
	return found;
}

bool find_next(void)
{
	/* A process has one thread until it has allocated. */
	static bool has_begun, is_done;
	if (has_begun)
		return is_done;
	has_begun = true;
#define FIND(name) next.name = dlsym(RTLD_NEXT, #name)
	FIND(malloc);
	FIND(calloc);
	FIND(realloc);
	FIND(free);
	FIND(memalign);
	FIND(aligned_alloc);
	FIND(posix_memalign);
	FIND(malloc_usable_size);
	FIND(mmap);
	FIND(munmap);
	FIND(mremap);
	FIND(execve);
	FIND(execvpe);
	next.posix_spawn = find_spawner("posix_spawn");
	next.posix_spawnp = find_spawner("posix_spawnp");
	return is_done = true;
}

struct module_search {
	uintptr_t address;
	struct module_range found;
};

static int try_module(struct dl_phdr_info *module, size_t size, void *context)
{
	struct module_search *search = context;
	uintptr_t start = UINTPTR_MAX;
	uintptr_t end = 0;
	for (const ElfW(Phdr) *part = module->dlpi_phdr;
	     part < module->dlpi_phdr + module->dlpi_phnum; part++) {
		if (part->p_type == PT_LOAD) {
			start = LESSER(start, module->dlpi_addr + part->p_vaddr);
			end = GREATER(end, module->dlpi_addr + part->p_vaddr + part->p_memsz);
		}
	}
	if (search->address >= start && search->address < end)
		search->found = (struct module_range){ start, end - start };
	return search->found.bytes != 0;
}

struct module_range module_around(uintptr_t address)
{
	struct module_search search = { .address = address };
	dl_iterate_phdr(try_module, &search);
	return search.found;
}

void *pages_wiped_on_fork(size_t size)
{
	void *pages = next.mmap(NULL, size, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (pages == MAP_FAILED || madvise(pages, size, MADV_WIPEONFORK) != 0)
		return NULL;
	madvise(pages, size, MADV_NOHUGEPAGE);
	return pages;
}

uint64_t clock_ns(void)
{
	struct timespec now = { 0 };
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
