/* Keeps each mapped file open and parsed once, however many processes map it. */
#ifndef SCALENE_TARGET_ELF_ELF_CACHE_H
#define SCALENE_TARGET_ELF_ELF_CACHE_H

#include "target/elf/elf_file.h"
#include "target/filesystem.h"

#define MAX_IDLE_FILES 32

struct elf_cache;
struct elf_cache *elf_cache_create(void);
void elf_cache_destroy(struct elf_cache *cache);

/*
 * False if the mapping is not of a readable ELF file. Unless the caller takes a reference,
 * module->file lasts until the next trim. `filesystem` may be NULL; with it, a file is found even
 * after the process has gone. With errno at ETIMEDOUT, a later call may succeed.
 */
bool elf_cache_open(struct elf_cache *cache, pid_t pid, const struct filesystem *filesystem,
		    const struct mapping *mapping, struct module *module);

/* Of the files that nobody else refers to, closes all but the MAX_IDLE_FILES used last. */
void elf_cache_trim(struct elf_cache *cache);

#endif
