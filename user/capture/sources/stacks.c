#include "capture/sources/stacks.h"

#include "capture/sources/operation_names.h"
#include "capture/sources/source.h"

#define CODES_PER_GENERATION 5000
#define KNOWN_FRAME_BITS 10

struct codes {
	struct code_table *current;
	struct code_table *older; /* from before the last change of the salt; or NULL */
	uint32_t salt;
	bool met_asyncio;
};

/* A frame's word, as the walker gives it, and what it was found to mean. */
struct known_frame {
	uint64_t frame;
	struct location *location;
};

/* Stacks that were not read whole. Their figures go to the frames that were, or else outside. */
struct losses {
	uint64_t truncated, unreadable;
};

static void codes_clear(void *state)
{
	code_table_destroy(((struct codes *)state)->current);
	code_table_destroy(((struct codes *)state)->older);
}

static const struct state_type codes_type = { sizeof(struct codes), codes_clear, 0 };
static const struct state_type known_frames_type = { sizeof(struct known_frame) << KNOWN_FRAME_BITS,
						     NULL, AT_ROTATION };
/* From thread pointers to thread states, as they were at adoption. */
static const struct state_type thread_states_type = { sizeof(GHashTable *), state_clear_table,
						      AT_GAP };
/* A thread's, for its next tick. */
static const struct state_type c_stack_type = { .size = sizeof(struct native_stack) };
static const struct state_type losses_type = { sizeof(struct losses), NULL, AT_ROTATION };

static struct codes *codes_of(struct process *process)
{
	struct codes *codes = states_get(&process->states, &codes_type);
	if (!codes->current)
		codes->current = code_table_create(process->runtime.interpreter->version->minor);
	return codes;
}

static struct losses *losses_of(struct context *context)
{
	return states_get(&context->states, &losses_type);
}

struct remote_walk *stacks_open_walk(struct process *process, int memory_fd)
{
	const struct codes *codes = codes_of(process);
	uint64_t salt = (uint64_t)codes->salt << 32 | process->id;
	struct remote_walk *remote =
		remote_walk_create(&process->runtime.layout, salt, memory_fd, codes->current);
	remote->walk.part.uid = UNKNOWN_USER;
	return remote;
}

void stacks_add_code(struct process *process, const struct code_part *part)
{
	code_table_add(codes_of(process)->current, part);
	if (!part->unreadable || process->ended_ns)
		return;
	SCOPED_FD int memory_fd = process_open_memory(process);
	g_autofree struct remote_walk *remote = stacks_open_walk(process, memory_fd);
	remote->walk.part.uid = part->uid;
	remote->walk.part.gid = part->gid;
	remote_walk_code(remote, part->address, part->id);
}

/* What is learnt while one stack is resolved. */
struct resolving {
	bool is_unreadable;
	bool keeps_root;
	struct filesystem *filesystem; /* looked at once, after all of the stack's code was read */
};

/* Each fork sends its code anew, though that is mostly known from the others. */
static struct function *recall_function(struct process *process, struct code_origin origin,
					struct resolving *resolving)
{
	origin.filesystem = process->filesystem;
	struct function *function =
		recorded_code_recall(recording_code(process->context->recording), &origin);
	if (function && !resolving->keeps_root)
		resolving->keeps_root =
			process->ended_ns || !filesystem_is_left(process->filesystem, process->pid);
	return resolving->keeps_root ? function : NULL;
}

static struct function *find_function(struct process *process, const struct code *code,
				      struct resolving *resolving)
{
	struct code_origin origin = { .filename = code->filename,
				      .name = code->name,
				      .first_line = code->first_line,
				      .launchers = process->launchers };
	struct function *function = recall_function(process, origin, resolving);
	if (function)
		return function;
	if (!resolving->filesystem)
		resolving->filesystem = process_filesystem(process);
	origin.filesystem = filesystem_as_user(resolving->filesystem, code->uid, code->gid);
	function = recorded_code_function(recording_code(process->context->recording), &origin);
	filesystem_unref(origin.filesystem);
	return function;
}

static struct function *function_of(struct process *process, struct code *code,
				    struct resolving *resolving)
{
	if (!code->annotation) {
		code->annotation = find_function(process, code, resolving);
		codes_of(process)->met_asyncio |=
			strstr(code->filename, "/asyncio/") || strstr(code->filename, "/uvloop/");
	}
	return code->annotation;
}

/* Returns NULL for a frame that is left out. */
static struct location *locate(struct process *process, uint64_t frame, struct resolving *resolving)
{
	const struct codes *codes = codes_of(process);
	struct code *code = code_table_find(codes->current, FRAME_CODE_ID(frame));
	if (!code && codes->older)
		code = code_table_find(codes->older, FRAME_CODE_ID(frame));
	resolving->is_unreadable |= !code;
	if (!code || code_is_shim(code))
		return NULL;
	return recorded_code_location(recording_code(process->context->recording),
				      function_of(process, code, resolving),
				      line_table_find(code->lines, FRAME_INDEX(frame)));
}

static struct recorded_operation *operation_of(struct process *process, uint64_t id)
{
	const struct codes *codes = codes_of(process);
	struct operation_pieces *pieces = code_table_find_operation(codes->current, id);
	if (!pieces && codes->older)
		pieces = code_table_find_operation(codes->older, id);
	if (pieces && !pieces->annotation)
		pieces->annotation =
			operation_named(recording_operations(process->context->recording), pieces);
	return pieces ? pieces->annotation : NULL;
}

static struct tally *resolve(struct process *process, uint32_t tid, const struct event *event,
			     struct losses *losses)
{
	const __u64 *frames = (const __u64 *)(event + 1);
	struct location *locations[MAX_FRAMES];
	guint depth = 0;
	struct resolving resolving = { .is_unreadable = event->flags & FLAG_UNREADABLE };
	struct known_frame *cache = states_get(&process->states, &known_frames_type);
	for (unsigned i = 0; i < MIN(event->depth, MAX_FRAMES); i++) {
		struct known_frame *known =
			&cache[frames[i] * 0x9e3779b97f4a7c15ULL >> (64 - KNOWN_FRAME_BITS)];
		if (known->frame != frames[i] || !known->location)
			*known = (struct known_frame){ frames[i],
						       locate(process, frames[i], &resolving) };
		if (known->location)
			locations[depth++] = known->location;
	}
	losses->unreadable += resolving.is_unreadable;
	losses->truncated += (event->flags & FLAG_TRUNCATED) != 0;
	return recording_tally_for(process->context->recording, process_thread(process, tid)->row,
				   event->operation ? operation_of(process, event->operation)
						    : NULL,
				   locations, depth);
}

struct tally *stacks_resolve(struct process *process, const struct event *event)
{
	return resolve(process, event->tid, event, losses_of(process->context));
}

struct tally *stacks_resolve_uncounted(struct process *process, const struct event *event)
{
	return resolve(process, event->tid, event, &(struct losses){ 0 });
}

struct tally *stacks_read_blocked(struct process *process, const struct event *event,
				  struct event *found)
{
	SCOPED_FD int memory_fd = process_open_memory(process);
	g_autofree struct remote_walk *remote = stacks_open_walk(process, memory_fd);
	struct losses *losses = losses_of(process->context);
	losses->unreadable += memory_fd < 0;
	GHashTable **thread_states = states_get(&process->states, &thread_states_type);
	if (!*thread_states)
		*thread_states = remote_walk_thread_states(remote);
	remote->walk.tstate =
		(uintptr_t)g_hash_table_lookup(*thread_states, (void *)event->wait.thread_pointer);
	const struct event *walk = remote_walk_thread(remote, event->wait.thread_pointer);
	*found = *walk;
	found->tid = event->tid;
	return resolve(process, event->tid, walk, losses);
}

static struct native_stack *c_stack_of(struct process *process, uint32_t tid)
{
	return states_get(&process_thread(process, tid)->states, &c_stack_type);
}

static void on_c_stack(struct process *process, const struct event *event)
{
	const struct c_stack *copy = (const struct c_stack *)event;
	uint64_t skipped = MIN(event->user.sp - event->memory.address, event->memory.size);
	native_unwind(process->native, event->user, copy->bytes + skipped,
		      event->memory.size - skipped, c_stack_of(process, event->tid));
}

struct tally *stacks_add_c_frames(struct process *process, uint32_t tid, struct tally *tally)
{
	static struct native_function missing = { .library = "[unknown]",
						  .name = "[callers unknown]" };
	const struct native_stack *stack = c_stack_of(process, tid);
	struct native_function *frames[MAX_NATIVE_FRAMES + 1];
	memcpy(frames, stack->frames, stack->depth * sizeof(*frames));
	frames[stack->depth] = &missing;
	return recording_add_native(process->context->recording, tally, frames,
				    stack->depth + !stack->complete);
}

/* With new ids, BPF sends again whatever still runs. Events on their way use the old ones. */
static void begin_generation(struct process *process)
{
	struct codes *codes = codes_of(process);
	code_table_destroy(codes->older);
	codes->older = g_steal_pointer(&codes->current);
	codes->salt++;
}

bool stacks_forget_old_code(struct process *process)
{
	const struct code_table *table = codes_of(process)->current;
	if (code_table_size(table) < CODES_PER_GENERATION && !code_table_is_full(table))
		return false;
	begin_generation(process);
	return true;
}

uint32_t stacks_code_salt(struct process *process)
{
	return codes_of(process)->salt;
}

bool stacks_met_asyncio(struct process *process)
{
	return codes_of(process)->met_asyncio;
}

static void inherit(struct process *child, struct process *parent)
{
	codes_of(child)->salt = codes_of(parent)->salt;
	codes_of(child)->met_asyncio = codes_of(parent)->met_asyncio;
}

static void carry(struct process *process)
{
	code_table_forget_annotations(codes_of(process)->current);
	g_clear_pointer(&codes_of(process)->older, code_table_destroy);
}

static void conclude(struct process *process, struct profile *remarks,
		     struct corrections *corrections)
{
	if (native_process_has_library(process->native, "/_greenlet."))
		profile_add_note(remarks,
				 "The program uses greenlets. Only the running one is seen: its "
				 "stack ends where it was spawned, and the time that greenlets "
				 "spend parked is not on their lines.");
}

static void describe(struct context *context, struct profile *profile)
{
	profile_add_loss(profile, "stacks_unreadable", losses_of(context)->unreadable);
	profile_add_loss(profile, "stacks_truncated", losses_of(context)->truncated);
}

const struct source stacks_source = {
	.on = { [EVENT_C_STACK] = on_c_stack },
	.inherit = inherit,
	.start_again = begin_generation,
	.carry = carry,
	.conclude = conclude,
	.describe = describe,
};
