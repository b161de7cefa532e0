/* Sends each record from the ring buffer to the code that knows what it means. */
#include "capture/interpreter_events.h"
#include "capture/memory_events.h"
#include "capture/time_events.h"
#include "capture/tracer.h"
#include "capture/workers.h"

static struct image *python_image(const struct capture *capture, uint32_t id)
{
	struct image *image = processes_find(capture, id);
	return image && image->codes ? image : NULL;
}

static void on_tick(struct capture *capture, struct image *image, const struct event *tick)
{
	bool frameless = !tick->depth && !(tick->flags & FLAG_UNREADABLE);
	struct tally *inferred = frameless ? workers_infer(image, tick) : NULL;
	struct tally *tally =
		inferred ? inferred : stacks_resolve(image, tick, &capture->counts.stacks);
	int64_t period_ns = (int64_t)tick->tick.period_ns;
	enum probe_group group = tick_trap_group(image, tick);
	capture->counts.samples++;
	workers_observe(image, tick, tally);
	collector_add_tick(image, tick, tally, group != PROBE_GROUPS);

	if (group == PROBE_GROUPS) {
		time_add_tick(image, tick, tally, inferred != NULL);
		probes_count_cpu(capture->probes, period_ns);
	} else {
		tally->figures.of[OVERHEAD_SEC] += (double)period_ns / NS_PER_SEC;
		image_thread(image, tick->tid)->trap_ns += period_ns;
		probes_count_trap(capture->probes, group, period_ns);
	}
}

static void on_blocked(struct capture *capture, struct image *image, const struct event *event)
{
	struct tally *tally = stacks_resolve(image, event, &capture->counts.stacks);
	time_add_wait(image, event, tally);
	workers_observe(image, event, tally);
}

static void on_found_blocked(struct capture *capture, struct image *image,
			     const struct event *event)
{
	if (capture->options->no_waits)
		return;
	struct tally *tally = stacks_read_blocked(image, event, &capture->counts.stacks);
	time_add_wait(image, event, tally);
	if (tally->stack->in_scope && !capture->profile->attached && !capture->was_off)
		profile_add_note(capture->profile,
				 "An interpreter was found only after its program had begun, so "
				 "what its first lines did is missing.");
}

static void on_memory(struct capture *capture, struct image *image, const struct event *event)
{
	uint64_t header = event->memory.chunk_header;
	int64_t heap_bytes =
		header & CHUNK_IS_MAPPED ? 0 : (int64_t)(uint32_t)(header & ~CHUNK_FLAGS);
	if (event->kind == EVENT_ALLOC || event->kind == EVENT_FREE)
		probes_count_block(capture->probes,
				   event->kind == EVENT_ALLOC ? heap_bytes : -heap_bytes);
	if (image->ended_ns)
		return;
	if (event->kind == EVENT_FREE || event->kind == EVENT_UNMAP)
		memory_release(image, event,
			       event->depth ? stacks_resolve(image, event, &capture->counts.stacks)
					    : NULL);
	else if (!memory_acquire(image, event,
				 stacks_resolve(image, event, &capture->counts.stacks)))
		capture->counts.untracked_blocks++;
}

static void on_event(struct capture *capture, struct image *image, const struct event *event)
{
	struct stack_losses *losses = &capture->counts.stacks;
	if (event->kind != EVENT_WAIT_SO_FAR)
		image->clock_ns = (int64_t)event->time_ns;
	switch (event->kind) {
	case EVENT_C_STACK:
		stacks_unwind(image, (const struct c_stack *)event);
		break;
	case EVENT_TICK:
		on_tick(capture, image, event);
		break;
	case EVENT_BLOCKED:
		on_blocked(capture, image, event);
		break;
	case EVENT_FOUND_BLOCKED:
		on_found_blocked(capture, image, event);
		break;
	case EVENT_WAIT_TOTAL:
	case EVENT_WAIT_SO_FAR:
		time_add_wait(image, event, NULL);
		break;
	case EVENT_THREAD_NAME:
	case EVENT_THREAD_END:
		image_name_thread(image, event->tid, event->thread.name);
		if (event->kind == EVENT_THREAD_END)
			image_end_thread(image, event->tid, image->clock_ns);
		break;
	case EVENT_COPY:
		probes_count_event(capture->probes, GROUP_COPIES);
		stacks_resolve(image, event, losses)->figures.of[COPY_MB] +=
			(double)event->memory.size / BYTES_PER_MB;
		break;
	case EVENT_COLLECTION:
		probes_count_event(capture->probes, GROUP_COLLECTOR);
		collector_add_collection(event, stacks_resolve(image, event, losses));
		break;
	case EVENT_IMPORT_START:
	case EVENT_IMPORT_DONE:
		probes_count_event(capture->probes, GROUP_IMPORTS);
		importer_add_event(image, event);
		break;
	case EVENT_FINALIZING:
		probes_release(capture->probes, image, image->clock_ns, RELEASE_AT_EXIT);
		break;
	default:
		on_memory(capture, image, event);
	}
}

static void on_lifecycle(struct capture *capture, const struct event *event)
{
	int64_t time_ns = (int64_t)event->time_ns;
	if (event->kind == EVENT_EXIT) {
		processes_end(capture, processes_find(capture, event->image), time_ns,
			      RELEASE_AT_EXIT);
		return;
	}
	struct image *previous = processes_find(capture, event->process.previous_image);
	if (event->kind == EVENT_EXEC)
		processes_end_by_exec(capture, previous, time_ns);
	else if (!event->image && previous)
		probes_free_stray_child(capture->probes, previous);
	if (!event->image)
		return;

	struct image *image = processes_add(capture, event->image, (pid_t)event->process.pid);
	if (event->kind != EVENT_FORK || image->codes)
		return;
	if (previous && previous->codes) {
		image_inherit(image, previous);
		image->watched_from_ns = time_ns;
		/* BPF has copied the parent's, unless the fork came before we had published it. */
		kernel_configure(capture->kernel, image->id, &image->config);
	} else {
		image->next_search_ns += EXEC_DELAY_NS;
	}
}

void events_handle(void *context, const void *record, size_t size)
{
	struct capture *capture = context;
	const struct event *event = record;
	if (event->kind == EVENT_CODE_PART) {
		const struct code_part *part = record;
		struct image *image = python_image(capture, part->image);
		if (image)
			stacks_add_code(image, part);
	} else if (event->kind == EVENT_FORK || event->kind == EVENT_EXEC ||
		   event->kind == EVENT_EXIT) {
		on_lifecycle(capture, event);
	} else {
		struct image *image = python_image(capture, event->image);
		if (image)
			on_event(capture, image, event);
	}
}
