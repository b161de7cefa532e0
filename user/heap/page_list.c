#include "heap/page_list.h"

#include <unistd.h>

#include "target/page_map.h"
#include "target/residence.h"

#define PAGES_PER_READ 4096

struct found_page {
	uint64_t address;
	bool is_own;
};

static enum area area_of(const struct mapping_residence *mapping)
{
	if (mapping->inode)
		return AREA_STATIC;
	return mapping->is_break ? AREA_BREAK : mapping->is_stack ? AREA_STACK : AREA_MAPPED;
}

static bool find_pages(int page_map_fd, struct span span, struct budget *budget, GArray *found)
{
	uint64_t page_bytes = (uint64_t)getpagesize();
	for (uint64_t address = span.start; address < span.end && budget_holds(budget);) {
		uint8_t states[PAGES_PER_READ];
		size_t count = MIN((span.end - address) / page_bytes, PAGES_PER_READ);
		if (!count || !page_map_read(page_map_fd, address, count, states))
			return false;
		for (size_t i = 0; i < count; i++, address += page_bytes) {
			struct found_page page = { address, states[i] == PAGE_OWN };
			if (states[i] == PAGE_OWN || states[i] == PAGE_SHARED)
				g_array_append_val(found, page);
		}
	}
	return true;
}

/*
 * Only root may know how many map a page. So those that are not the process's own get even parts of
 * what the kernel counts for the mapping. That also leaves out the page of zeros.
 */
static float share_of_the_rest(const GArray *found, double counted_bytes)
{
	double own = 0;
	for (guint i = 0; i < found->len; i++)
		own += g_array_index(found, struct found_page, i).is_own;
	double share = (counted_bytes / getpagesize() - own) / MAX(found->len - own, 1);
	return (float)CLAMP(share, 0, 1);
}

static bool add_pages(struct page_list_request request, const struct mapping_residence *mapping,
		      struct budget *budget, struct pages *pages)
{
	g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct found_page));
	if (mapping->anonymous_bytes &&
	    !find_pages(request.page_map_fd, mapping->span, budget, found))
		return false;
	double part =
		request.proportional && mapping->resident_bytes
			? (double)mapping->proportional_bytes / (double)mapping->resident_bytes
			: 1;
	float share = share_of_the_rest(found, part * (double)mapping->anonymous_bytes);
	for (guint i = 0; i < found->len; i++) {
		struct found_page page = g_array_index(found, struct found_page, i);
		for (uint64_t part_at = 0; part_at < (uint64_t)getpagesize(); part_at += PAGE_BYTES)
			pages_add(pages, page.address + part_at, page.is_own ? 1 : share);
	}
	return true;
}

int64_t page_list_take(struct page_list_request request, struct budget *budget, struct pages *pages)
{
	g_autoptr(GArray) mappings = residence_by_mapping(request.pid);
	g_autoptr(GHashTable) libraries = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < mappings->len; i++) {
		const struct mapping_residence *mapping =
			&g_array_index(mappings, struct mapping_residence, i);
		if (mapping->is_executable && mapping->inode && !mapping->is_device)
			g_hash_table_add(libraries, GSIZE_TO_POINTER(mapping->inode));
	}
	int64_t swapped_bytes = 0;
	for (guint i = 0; i < mappings->len; i++) {
		const struct mapping_residence *mapping =
			&g_array_index(mappings, struct mapping_residence, i);
		if (mapping->is_shared || mapping->is_device)
			continue;
		if (g_hash_table_contains(libraries, GSIZE_TO_POINTER(mapping->inode)))
			pages_add_library(pages, mapping->span);
		swapped_bytes += mapping->swapped_bytes;
		/* A guard parts two regions, unless it has been given pages. */
		if (!mapping->is_accessible && !mapping->anonymous_bytes)
			continue;
		bool is_guarded = i && !mapping[-1].is_accessible &&
				  mapping[-1].span.end == mapping->span.start;
		pages_add_mapping(pages,
				  (struct region){ mapping->span, area_of(mapping), is_guarded });
		if (!add_pages(request, mapping, budget, pages))
			return -1;
	}
	return mappings->len ? swapped_bytes : -1;
}
