#include "heap/look.h"

#include <errno.h>
#include <fcntl.h>

#include "cpython/object_types.h"
#include "heap/analysis.h"
#include "heap/page_list.h"
#include "heap/sums.h"
#include "target/memory_room.h"
#include "target/thread_stats.h"

/* Some twenty times what it takes on an idle machine. */
#define LEAST_SECONDS 30
#define SECONDS_PER_GB 100

struct heap_target heap_target_of(pid_t pid, const struct runtime *runtime)
{
	return (struct heap_target){ pid, process_incarnation(pid), runtime->interpreter->version,
				     runtime->layout };
}

bool heap_target_has_ended(const struct heap_target *target)
{
	/* An interpreter that is shutting down has freed much of what the program held. */
	SCOPED_FD int memory_fd = proc_open(target->pid, "mem", O_RDONLY);
	uint64_t finalizing = 0;
	memory_read(memory_fd, target->layout.runtime + target->layout.runtime_finalizing,
		    &finalizing, sizeof(finalizing));
	return finalizing || process_incarnation(target->pid) != target->incarnation;
}

static struct heap *look_at(const struct heap_target *target, bool proportional,
			    const gint *called_off, GError **error)
{
	if (!object_types_know_header(target->version, &target->layout)) {
		fail(error,
		     "its objects are not laid out as CPython's are; its memory is damaged, or "
		     "it is a build that cannot be read");
		return NULL;
	}
	SCOPED_FD int memory_fd = proc_open(target->pid, "mem", O_RDONLY);
	SCOPED_FD int page_map_fd =
		memory_fd < 0 ? -1 : proc_open(target->pid, "pagemap", O_RDONLY);
	if (page_map_fd < 0) {
		fail(error, "cannot open its %s: %s; %s", memory_fd < 0 ? "memory" : "page map",
		     g_strerror(errno),
		     errno == ENOENT ? "this needs a kernel with CONFIG_PROC_PAGE_MONITOR"
				     : "run scalene-bpf with sudo");
		return NULL;
	}
	int64_t seconds =
		LEAST_SECONDS + (SECONDS_PER_GB * process_private_bytes(target->pid) >> 30);
	struct budget budget =
		budget_create(seconds * NS_PER_SEC, memory_room_bytes() / 2, called_off);
	struct pages *pages = pages_create(memory_fd, page_map_fd, &budget);
	int64_t swapped_bytes =
		page_list_take((struct page_list_request){ target->pid, page_map_fd, proportional },
			       &budget, pages);
	struct heap *heap = swapped_bytes < 0 || !pages_count(pages)
				    ? NULL
				    : analysis_of(pages, target->version, &target->layout, &budget);
	pages_destroy(pages);
	if (heap)
		heap->swapped_mb = (double)swapped_bytes / BYTES_PER_MB;
	else if (budget.shortage)
		budget_explain(&budget, error);
	else
		fail(error, "the kernel does not say which of its pages are in RAM; a sandbox may "
			    "hide that, so run it outside one");
	return heap;
}

struct heap *heap_look(const GArray *targets, const gint *called_off, GError **error)
{
	struct heap *sum = heap_create();
	double starts_ns = 0;
	for (guint i = 0; i < targets->len; i++) {
		const struct heap_target *target = &g_array_index(targets, struct heap_target, i);
		g_autoptr(GError) failure = NULL;
		int64_t start_ns = now_ns();
		struct heap *heap =
			heap_target_has_ended(target)
				? NULL
				: look_at(target, targets->len > 1, called_off, &failure);
		bool counts = !heap_target_has_ended(target);
		if (heap && counts) {
			heap_sums_add(sum, heap);
			sum->processes++;
			starts_ns += (double)start_ns;
		}
		heap_destroy(heap);
		if (failure && counts) {
			g_propagate_prefixed_error(error, g_steal_pointer(&failure),
						   "process %d: ", target->pid);
			heap_destroy(sum);
			return NULL;
		}
	}
	if (sum->processes) {
		sum->time_ns = (int64_t)(starts_ns / sum->processes);
		return sum;
	}
	heap_destroy(sum);
	fail(error, "the process ended, or began another program, before its heap was read");
	return NULL;
}
