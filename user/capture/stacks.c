#include "capture/stacks.h"

#include <fcntl.h>

#define CODES_PER_GENERATION 5000

struct remote_walk *stacks_open_walk(const struct image *image, int memory_fd)
{
	uint64_t salt = (uint64_t)image->config.code_salt << 32 | image->id;
	return remote_walk_create(&image->config.layout, salt, memory_fd, image->codes);
}

void stacks_add_code(struct image *image, const struct code_part *part)
{
	code_table_add(image->codes, part);
	if (!part->unreadable || image->ended_ns)
		return;
	SCOPED_FD int memory_fd = proc_open(image->pid, "mem", O_RDONLY);
	g_autofree struct remote_walk *remote = stacks_open_walk(image, memory_fd);
	remote->walk.part.uid = part->uid;
	remote->walk.part.gid = part->gid;
	remote_walk_code(remote, part->address, part->id);
}

static struct function *function_of(struct image *image, struct code *code)
{
	if (!code->annotation) {
		if (!image->ended_ns)
			filesystem_follow(&image->filesystem, image->pid);
		struct code_origin origin = {
			.filename = code->filename,
			.name = code->name,
			.first_line = code->first_line,
			.filesystem = filesystem_as_user(image->filesystem, code->uid, code->gid),
			.launchers = image->launchers,
		};
		code->annotation = recording_function(image->recording, &origin);
		filesystem_unref(origin.filesystem);
		image->uses_asyncio |=
			strstr(code->filename, "/asyncio/") || strstr(code->filename, "/uvloop/");
	}
	return code->annotation;
}

/* Returns NULL for a frame that is left out. */
static struct location *locate(struct image *image, uint64_t frame, bool *unreadable)
{
	struct code *code = code_table_find(image->codes, FRAME_CODE_ID(frame));
	if (!code && image->older_codes)
		code = code_table_find(image->older_codes, FRAME_CODE_ID(frame));
	*unreadable |= !code;
	/* From 3.13, calling a class pushes a frame for code with this file name. */
	if (!code || strcmp(code->filename, "__init__") == 0)
		return NULL;
	return recording_location(image->recording, function_of(image, code),
				  line_table_find(code->lines, FRAME_INDEX(frame)));
}

static struct tally *resolve(struct image *image, uint32_t tid, const struct event *event,
			     struct stack_losses *losses)
{
	const __u64 *frames = (const __u64 *)(event + 1);
	struct location *locations[MAX_FRAMES];
	guint depth = 0;
	bool unreadable = event->flags & FLAG_UNREADABLE;
	if (!image->known_frames)
		image->known_frames = g_new0(struct known_frame, 1 << KNOWN_FRAME_BITS);
	for (unsigned i = 0; i < MIN(event->depth, MAX_FRAMES); i++) {
		struct known_frame *known =
			&image->known_frames[frames[i] * 0x9e3779b97f4a7c15ULL >>
					     (64 - KNOWN_FRAME_BITS)];
		if (known->frame != frames[i] || !known->location)
			*known = (struct known_frame){ frames[i],
						       locate(image, frames[i], &unreadable) };
		if (known->location)
			locations[depth++] = known->location;
	}
	losses->unreadable += unreadable;
	losses->truncated += (event->flags & FLAG_TRUNCATED) != 0;
	return recording_tally(image->recording, image_thread(image, tid)->row, locations, depth);
}

struct tally *stacks_resolve(struct image *image, const struct event *event,
			     struct stack_losses *losses)
{
	return resolve(image, event->tid, event, losses);
}

struct tally *stacks_read_blocked(struct image *image, const struct event *event,
				  struct stack_losses *losses)
{
	SCOPED_FD int memory_fd = proc_open(image->pid, "mem", O_RDONLY);
	g_autofree struct remote_walk *remote = stacks_open_walk(image, memory_fd);
	losses->unreadable += memory_fd < 0;
	if (!image->thread_states)
		image->thread_states = remote_walk_thread_states(remote);
	remote->walk.tstate = (uintptr_t)g_hash_table_lookup(image->thread_states,
							     (void *)event->wait.thread_pointer);
	return resolve(image, event->tid, remote_walk_thread(remote, event->wait.thread_pointer),
		       losses);
}

void stacks_unwind(struct image *image, const struct c_stack *copy)
{
	const struct event *event = &copy->event;
	struct image_thread *thread = image_thread(image, event->tid);
	if (!thread->c_stack)
		thread->c_stack = g_new(struct native_stack, 1);
	uint64_t skipped = MIN(event->user.sp - event->memory.address, event->memory.size);
	native_unwind(image->native, event->user, copy->bytes + skipped,
		      event->memory.size - skipped, thread->c_stack);
}

struct tally *stacks_add_c_frames(struct image *image, uint32_t tid, struct tally *tally)
{
	static struct native_function missing = { .library = "[unknown]",
						  .name = "[callers unknown]" };
	const struct native_stack *stack = image_thread(image, tid)->c_stack;
	if (!stack)
		return tally;
	struct native_function *frames[MAX_NATIVE_FRAMES + 1];
	memcpy(frames, stack->frames, stack->depth * sizeof(*frames));
	frames[stack->depth] = &missing;
	return recording_add_native(image->recording, tally, frames,
				    stack->depth + !stack->complete);
}

bool stacks_forget_old_code(struct image *image)
{
	if (!image->codes || (code_table_size(image->codes) < CODES_PER_GENERATION &&
			      !code_table_is_full(image->codes)))
		return false;
	/* With new ids, BPF sends again whatever still runs. Events on their way use the old ones.
	 */
	code_table_destroy(image->older_codes);
	image->older_codes = image->codes;
	image->codes = code_table_create(image->runtime.interpreter->version->minor);
	image->config.code_salt++;
	return true;
}
