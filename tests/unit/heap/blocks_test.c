#include <criterion/criterion.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "heap/blocks.h"
#include "target/proc.h"

#define BASE (UINT64_C(1) << 32)

Test(blocks, span_pages_that_are_not_in_ram)
{
	struct budget budget = budget_create(10 * NS_PER_SEC, INT64_MAX, NULL);
	struct pages *pages = pages_create(-1, -1, &budget);
	pages_add_mapping(pages, (struct region){ .span = { BASE, BASE + 10 * PAGE_BYTES } });
	pages_add(pages, BASE, 1);
	pages_add(pages, BASE + 5 * PAGE_BYTES, 0.5F);
	struct blocks *blocks = blocks_create(pages, &budget);
	uint64_t large = BASE + PAGE_BYTES - 16;
	blocks_start(blocks, BASE, BLOCK_FREE_IN_C);
	blocks_start(blocks, BASE + 64, BLOCK_FREE_IN_C);
	blocks_start(blocks, large, BLOCK_USED);
	blocks_start(blocks, BASE + 128, BLOCK_USED); /* too late */
	blocks_start(blocks, BASE + 5 * PAGE_BYTES + 1024, BLOCK_UNKNOWN);
	blocks_finish(blocks);

	cr_assert_eq(blocks_count(blocks), 3);
	struct block block = blocks_at(blocks, 1);
	cr_expect(block.span.start == large && block.resident_bytes == 16 + 1024);
	cr_expect_eq(pages_bytes_in(pages, large, block.span.end - large), 16 + 512);
	uint64_t offset = 0;
	cr_expect(blocks_used_at(blocks, large + 8, 48, &offset) == 1 && offset == 8);
	cr_expect_eq(blocks_used_at(blocks, BASE + 5 * PAGE_BYTES, 48, &offset), NO_BLOCK);
	cr_expect_eq(blocks_used_at(blocks, BASE, 48, &offset), NO_BLOCK);
	cr_expect_eq(blocks_around(blocks, BASE + 5 * PAGE_BYTES), 1);
	cr_expect_eq(blocks_around(blocks, BASE + PAGE_BYTES), NO_BLOCK);
	cr_expect(blocks_next(blocks, &block) && block.number == 2 && !blocks_next(blocks, &block));
	blocks_destroy(blocks);
	pages_destroy(pages);
}

Test(pages, are_read_only_if_they_are_in_ram_and_the_budget_holds)
{
	size_t size = (size_t)getpagesize();
	char *memory =
		mmap(NULL, 3 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t address = (uintptr_t)memory;
	madvise(memory, 3 * size, MADV_NOHUGEPAGE);
	memory[0] = 'a';
	SCOPED_FD int memory_fd = proc_open(getpid(), "mem", O_RDONLY);
	SCOPED_FD int page_map_fd = proc_open(getpid(), "pagemap", O_RDONLY);
	gint called_off = false;
	struct budget budget = budget_create(10 * NS_PER_SEC, INT64_MAX, &called_off);
	struct pages *pages = pages_create(memory_fd, page_map_fd, &budget);
	pages_add_mapping(pages, (struct region){ .span = { address, address + 3 * size } });
	pages_add(pages, address, 1);
	memory[size] = 'b';

	char byte = 0;
	cr_expect(pages_read(pages, address, &byte, 1) && byte == 'a');
	cr_expect(pages_read_new(pages, address + size, &byte, 1) && byte == 'b');
	cr_expect_not(pages_read(pages, address + size, &byte, 1));
	cr_expect_not(pages_read_constants(pages, address + 2 * size, &byte, 1));
	unsigned char in_ram = 1;
	cr_expect(mincore(memory + 2 * size, size, &in_ram) == 0 && !(in_ram & 1));
	called_off = true;
	cr_expect_not(budget_allows(&budget, 0) || pages_read(pages, address, &byte, 1));
	pages_destroy(pages);
	munmap(memory, 3 * size);
}
