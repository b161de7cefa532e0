/*
 * Finds the operation that a stack works for. As the walker goes it keeps the frames that are in
 * dispatch.table; walk_operation() then takes their steps, one for each turn of one loop. The name
 * crosses to user space once, as a code object does, and an event has only its id.
 */
#ifndef SCALENE_WALK_OPERATIONS_H
#define SCALENE_WALK_OPERATIONS_H

#include "walk_objects.h"

#define MAX_STEPS_TAKEN 1024
#define NO_POINT 0xffffffff
#define MANY_ROUTES 1
#define KNOWN_REQUESTS (WALK_NOTES / 2)

/* These structures are in no header. Words after the object's own header: */
#define FUTURE_CALLBACK_WORD 1
#define FUTURE_CALLBACKS_WORD 3
#define FIRST_COROUTINE_WORD 10
#define LAST_COROUTINE_WORD 22

enum dispatch_action {
	STEP_VARIABLE, /* these replace the object in hand */
	STEP_ATTRIBUTE,
	STEP_KEY,
	STEP_ITEM,
	STEP_FREE_VARIABLE,
	STEP_CLASS,
	STEP_CLASS_DICT,
	STEP_CALLBACK,
	STEP_TASK,
	STEP_REQUIRE, /* these end a path */
	STEP_COPY,
	STEP_NAME, /* these end a rule */
	STEP_PREFIX,
	STEP_FOLLOW,
	STEP_REQUEST,
	STEP_NONE,
};

struct dispatch_step {
	union walk_name name;
	__u8 name_length;
	__u8 action;
	__u8 number;
	__u16 otherwise; /* the first step of the next rule, or 0 */
};

struct dispatch_point {
	__u64 text[POINT_BYTES / 8], mask[POINT_BYTES / 8];
	__u32 first_step;
};

#include "dispatch_rows.h"
#define DISPATCH_POINTS (sizeof(dispatch_points) / sizeof(*dispatch_points))
#define DISPATCH_STEPS (sizeof(dispatch_steps) / sizeof(*dispatch_steps))

/* Copies the low byte of each character in walk->object. Returns 0. */
WALK_FUNCTION int walk_narrow(struct walk *walk, __u64 to, __u64 width)
{
	for (__u64 i = 0; walk && i < WALK_NAME_BYTES; i++) {
		/* Without a mask, a newer verifier's quick pass fails, and a start takes twice as
		 * long. */
		__u64 from = i * width;
		KEEP_BOUNDS(from);
		walk->search.point[(to + i) % POINT_BYTES] = walk->object[(__u8)from];
	}
	return 0;
}

/* Puts the end of a code object's path or name in its half of search.point. Returns 0 on success.
 */
WALK_FUNCTION int walk_read_ending(struct walk *walk, __u64 code, __u64 field, __u64 half)
{
	if (!walk)
		return -1;
	half &= 1;
	__u64 string = walk_pointer(walk, code, field);
	__s64 length = walk_locate_text(walk, string);
	if (length < 0)
		return -1;
	__u64 width = walk->part.char_bytes & STR_KIND_BITS;
	__u64 kept = length < WALK_NAME_BYTES ? length : WALK_NAME_BYTES;
	__u64 skipped = (WALK_NAME_BYTES - kept) * width;
	__u64 bytes = kept * width;
	KEEP_BOUNDS(skipped);
	KEEP_BOUNDS(bytes);
	if (skipped > 4 * WALK_NAME_BYTES || bytes > 4 * WALK_NAME_BYTES)
		return -1;
	/* A short one begins after a separator, as the last part of a long one does. */
	for (__u64 at = 0; at < 4 * WALK_NAME_BYTES; at += 8)
		FIELD64(walk->object, at) = 0x0101010101010101ULL * ('/' - half);
	if (walk_read(walk, walk->object + skipped, (__u32)bytes,
		      walk->part_address + (length - kept) * width))
		return -1;
	return walk_narrow(walk, half * WALK_NAME_BYTES, width);
}

WALK_FUNCTION __u32 walk_match_point(struct walk *walk)
{
	for (__u64 i = 0; walk && i < DISPATCH_POINTS; i++) {
		__u64 difference = 0;
		for (__u64 word = 0; word < POINT_BYTES / 8; word++) {
			difference |= (FIELD64(walk->search.point, 8 * word) ^
				       dispatch_points[i].text[word]) &
				      dispatch_points[i].mask[word];
			/* Or else clang loads all words first, onto a stack that has no room. */
			__asm__ volatile("" : "+r"(difference)::"memory");
		}
		if (!difference)
			return dispatch_points[i].first_step;
	}
	return NO_POINT;
}

WALK_INLINE __u64 walk_point_key(__u64 code_id)
{
	return walk_mix(walk_mix(0, code_id), code_id);
}

/* Returns the first step for a code object, or NO_POINT. */
WALK_INLINE __u32 walk_find_point(struct walk *walk, __u64 code, __u64 code_id)
{
	__u32 step = walk_noted(walk_point_key(code_id));
	if (step)
		return step;
	if (walk_read_ending(walk, code, walk->py.code_filename, 0) ||
	    walk_read_ending(walk, code, walk->py.code_name, 1))
		return NO_POINT;
	step = walk_match_point(walk);
	walk_note(walk_point_key(code_id), step);
	return step;
}

WALK_FUNCTION int walk_keep_point(struct walk *walk, __u64 code, __u64 code_id)
{
	__u32 step = walk ? walk_find_point(walk, code, code_id) : NO_POINT;
	if (step == NO_POINT)
		return 0;
	walk->search.kept[walk->search.met++ % KEPT_POINTS] =
		(struct dispatch_frame){ walk->frame, code, step };
	return 1;
}

/* Up to 3.10 there are three tuples of names, and an argument that is a cell is in two of them. */
WALK_INLINE __u64 walk_variable(struct walk *walk)
{
	struct walk_search *search = &walk->search;
	__u16 names_at = walk->py.objects.code_variables[search->turn & 3];
	if (!search->turn)
		search->slots = search->at.frame + walk->py.frame_locals;
	if (!names_at)
		return 0;
	__u64 names = walk_pointer(walk, search->at.code, names_at);
	__s64 index = walk_find_name(walk, names);
	__u64 value = index < 0 ? 0 : walk_pointer(walk, search->slots, 8 * index);
	if (value)
		return walk_cell_value(walk, value & ~STACKREF_TAG_BITS);
	search->slots += 8 * walk_length(walk, names);
	search->goes_on = 1;
	return 0;
}

/* The first turn looks in the instance's dictionary, and each other in the slots of one class. */
WALK_INLINE __u64 walk_attribute(struct walk *walk, __u64 instance)
{
	struct walk_search *search = &walk->search;
	if (!search->turn) {
		search->type = walk_type(walk, instance);
		search->goes_on = 1;
		walk_locate_attributes(walk, instance);
		return walk_look_up(walk, search->keys, search->values);
	}
	if (!(walk_pointer(walk, search->type, walk->py.objects.type_flags) & TYPE_IS_HEAP))
		return 0;
	__u64 value = walk_slot(walk, instance);
	search->type = walk_pointer(walk, search->type, walk->py.objects.type_base);
	search->goes_on = search->turn < MAX_BASES;
	return value;
}

WALK_INLINE __u64 walk_class_part(struct walk *walk, __u64 instance, __u64 offset)
{
	return walk_type_flags(walk, instance) & TYPE_IS_HEAP
		       ? walk_pointer(walk, walk_type(walk, instance), offset)
		       : 0;
}

/* Whether it is a future or a task of the C module, and not one of its smaller helpers. */
WALK_INLINE int walk_is_future(struct walk *walk, __u64 object, __u64 words)
{
	return WALK_IS(walk, object, "_asyncio") &&
	       walk_pointer(walk, walk_type(walk, object), walk->py.objects.type_size) >
		       walk->py.object_type + 8 + 8 * words;
}

/* A future has its first callback in a field, and any others in a list of pairs. */
WALK_FUNCTION __u64 walk_callback(struct walk *walk, __u64 future)
{
	if (!walk || !walk_is_future(walk, future, FUTURE_CALLBACKS_WORD))
		return 0;
	__u64 others = walk_field(walk, future, FUTURE_CALLBACKS_WORD);
	return others ? walk_item(walk, walk_item(walk, others, walk_length(walk, others) - 1), 0)
		      : walk_field(walk, future, FUTURE_CALLBACK_WORD);
}

/* A task is woken by a built-in method; before 3.10, by a TaskWakeupMethWrapper. */
WALK_FUNCTION __u64 walk_woken_task(struct walk *walk, __u64 callback)
{
	if (!walk)
		return 0;
	if (WALK_IS(walk, callback, "builtin_"))
		return walk_pointer(walk, callback, walk->py.objects.builtin_self);
	return WALK_IS(walk, callback, "TaskWake") ? walk_field(walk, callback, 0) : 0;
}

/* Or a generator. Its size tells it from a coroutine_wrapper, and a class can have any name. */
WALK_FUNCTION int walk_is_coroutine(struct walk *walk, __u64 object)
{
	return walk && (WALK_IS(walk, object, "coroutin") || WALK_IS(walk, object, "generato")) &&
	       !(walk_type_flags(walk, object) & TYPE_IS_HEAP) &&
	       walk_pointer(walk, walk_type(walk, object), walk->py.objects.type_size) >
		       walk->py.object_type + 16U;
}

/* Each turn tries one of a task's fields. */
WALK_FUNCTION __u64 walk_coroutine_of(struct walk *walk, __u64 task)
{
	if (!walk)
		return 0;
	__u64 word = FIRST_COROUTINE_WORD + walk->search.turn;
	if (word > LAST_COROUTINE_WORD || !walk_is_future(walk, task, word))
		return 0;
	walk->search.goes_on = 1;
	__u64 object = walk_field(walk, task, word);
	return walk_is_coroutine(walk, object) ? object : 0;
}

/* Returns the frame of a coroutine that is suspended, or else 0. See cpython/asyncio.c. */
WALK_FUNCTION __u64 walk_suspended_frame(struct walk *walk, __u64 coroutine)
{
	if (!walk || !walk_is_coroutine(walk, coroutine))
		return 0;
	const struct py_layout *py = &walk->py;
	__u64 frame = py->gen_state ? coroutine + py->gen_frame
				    : walk_pointer(walk, coroutine, py->gen_frame);
	if (!py->gen_state && !py->frame_state)
		return (__s32)walk_pointer(walk, frame, py->frame_position) >= 0 &&
				       walk_pointer(walk, frame, py->frame_stack_top)
			       ? frame
			       : 0;
	__s8 state = (__s8)(py->gen_state ? walk_pointer(walk, coroutine, py->gen_state)
					  : walk_pointer(walk, frame, py->frame_state));
	return state >= py->first_suspended && state <= py->last_suspended ? frame : 0;
}

WALK_FUNCTION __u64 walk_awaited(struct walk *walk, __u64 frame)
{
	if (!walk)
		return 0;
	const struct py_layout *py = &walk->py;
	__u64 top = walk_pointer(walk, frame, py->frame_stack_top);
	if (py->frame_stack)
		top = 8ULL * (__u32)top + (py->gen_state
						   ? frame + py->frame_stack
						   : walk_pointer(walk, frame, py->frame_stack));
	return walk_pointer(walk, top, py->objects.minor >= 15 ? -16 : -8) & ~STACKREF_TAG_BITS;
}

/* Adds a str to the name in walk->part. Returns whether it could. */
WALK_FUNCTION int walk_copy_piece(struct walk *walk, __u64 string)
{
	if (!walk || !(walk_type_flags(walk, string) & TYPE_IS_STR))
		return 0;
	struct walk_search *search = &walk->search;
	__s64 length = walk_locate_text(walk, string);
	__u64 index = search->name.pieces;
	KEEP_BOUNDS(index);
	if (length < 0 || index >= MAX_NAME_PIECES)
		return 0;
	struct name_piece *piece = (struct name_piece *)walk->part.data + index;
	piece->char_bytes = walk->part.char_bytes;
	piece->total = (__u32)length * piece->char_bytes;
	__u64 bytes = piece->total;
	KEEP_BOUNDS(bytes);
	if (bytes > NAME_PIECE_BYTES)
		bytes = NAME_PIECE_BYTES;
	if (walk_read(walk, piece->text, (__u32)bytes, walk->part_address))
		return 0;
	FIELD64(piece->text, bytes) = 0;
	__u64 hash = walk_mix(search->name.hash, piece->total);
	for (__u64 at = 0; at < NAME_PIECE_BYTES && at < piece->total; at += 8)
		hash = walk_mix(hash, FIELD64(piece->text, at));
	search->name = (struct partial_name){ hash, index + 1 };
	return 1;
}

WALK_INLINE __u64 walk_act(struct walk *walk, const struct dispatch_step *step, __u64 object)
{
	switch (step->action) {
	case STEP_VARIABLE:
		return walk_variable(walk);
	case STEP_ATTRIBUTE:
		return walk_attribute(walk, object);
	case STEP_KEY:
		return walk_key(walk, object);
	case STEP_ITEM:
		return walk_item(walk, object, step->number);
	case STEP_FREE_VARIABLE:
		return walk_free_variable(walk, object);
	case STEP_CLASS:
		return walk_class_part(walk, object, walk->py.objects.type_qualified_name);
	case STEP_CLASS_DICT:
		return walk_class_part(walk, object, walk->py.objects.type_dict);
	case STEP_CALLBACK:
		return walk_callback(walk, object);
	case STEP_TASK:
		return walk_woken_task(walk, object);
	case STEP_REQUIRE:
		return WALK_IS(walk, object, "NoneType") ? 0 : object;
	case STEP_COPY:
		return walk_copy_piece(walk, object) ? object : 0;
	case STEP_FOLLOW:
		return walk_coroutine_of(walk, object);
	default:
		return 1;
	}
}

/* The next frame of a task that is being followed, or else the next that was kept. */
WALK_INLINE int walk_next_point(struct walk *walk)
{
	struct walk_search *search = &walk->search;
	search->at.frame = walk_suspended_frame(walk, search->coroutine);
	search->coroutine = 0;
	if (!search->at.frame) {
		if (!search->left || search->met - search->left == KEPT_POINTS)
			return WALK_STOP;
		search->at = search->kept[--search->left % KEPT_POINTS];
		return WALK_CONTINUE;
	}
	search->at.code =
		walk_pointer(walk, search->at.frame, walk->py.frame_code) & ~STACKREF_TAG_BITS;
	if (walk_identify_code(walk, search->at.code))
		return WALK_CONTINUE;
	search->at.step = walk_find_point(walk, search->at.code, walk->code_id);
	search->coroutine = walk_awaited(walk, search->at.frame);
	return WALK_CONTINUE;
}

WALK_FUNCTION int walk_next_step(struct walk *walk)
{
	if (!walk)
		return WALK_STOP;
	struct walk_search *search = &walk->search;
	__u64 index = search->at.step;
	KEEP_BOUNDS(index);
	if (!index || index >= DISPATCH_STEPS)
		return walk_next_point(walk);
	const struct dispatch_step *step = &dispatch_steps[index];
	search->tag = walk_tag(&step->name);
	search->name_length = step->name_length;
	search->goes_on = 0;
	__u64 result = walk_act(walk, step, search->object);
	if (!result && search->goes_on) {
		search->turn++;
		return WALK_CONTINUE;
	}
	search->turn = 0;
	search->object = result;
	if (step->action == STEP_REQUEST && !search->request)
		search->request = search->name.hash;
	if (!result || step->action == STEP_REQUEST) {
		search->name = search->prefix;
		search->at.step = step->otherwise;
		return WALK_CONTINUE;
	}
	search->at.step = step->action < STEP_NAME ? search->at.step + 1 : 0;
	if (step->action == STEP_PREFIX)
		search->prefix = search->name;
	if (step->action == STEP_FOLLOW)
		search->coroutine = result;
	if (step->action != STEP_NAME)
		return WALK_CONTINUE;
	walk->part.first_line = step->number;
	walk->code_id = FRAME_CODE_ID(walk_mix(search->name.hash, step->number));
	search->is_named = 1;
	return WALK_STOP;
}
WALK_LOOP(walk_next_step)

/* Returns whether it found a name. That is then in walk->part, and its id in walk->code_id. */
WALK_INLINE int walk_find_name_of_operation(struct walk *walk)
{
	struct walk_search *search = &walk->search;
	search->left = search->met;
	search->coroutine = search->request = search->at.step = 0;
	search->turn = search->is_named = 0;
	search->name = search->prefix = (struct partial_name){ walk_mix(0, ~walk->salt), 0 };
	walk_next_step_loop(walk, MAX_STEPS_TAKEN);
	return (int)search->is_named;
}

/* For the hash of a request: the id of its operation, as in a frame, above bits of that hash. */
static __u64 walk_routes[KNOWN_REQUESTS];

/* Returns 0 if the request has had no operation, and MANY_ROUTES if it has had several. */
WALK_INLINE __u64 walk_route_of(__u64 request)
{
	__u64 known = *(volatile __u64 *)&walk_routes[request % KNOWN_REQUESTS];
	return request && FRAME_INDEX(known) == FRAME_INDEX(request >> 32) ? FRAME_CODE_ID(known)
									   : 0;
}

WALK_FUNCTION int walk_note_route(__u64 request, __u64 id)
{
	__u64 known = walk_route_of(request);
	if (request && known != id)
		*(volatile __u64 *)&walk_routes[request % KNOWN_REQUESTS] =
			(known ? MANY_ROUTES : id) << FRAME_INDEX_BITS | FRAME_INDEX(request >> 32);
	return 0;
}

WALK_FUNCTION int walk_send_name(struct walk *walk)
{
	if (!walk)
		return 0;
	struct code_part *part = &walk->part;
	__u64 bytes = walk->search.name.pieces * sizeof(struct name_piece);
	KEEP_BOUNDS(bytes);
	part->kind = EVENT_CODE_PART;
	part->part = OPERATION_NAME;
	part->process = walk->event.process;
	part->id = walk->code_id;
	part->offset = part->unreadable = 0;
	part->size = part->total = (__u32)bytes;
	if (bytes <= CODE_CHUNK_BYTES && !walk_send_part(walk, (__u32)bytes))
		walk_code_sent(walk);
	return 0;
}

/* Follows the walk of a stack, and sets the event's operation if it has one. */
WALK_INLINE void walk_operation(struct walk *walk)
{
	if (!walk->search.met)
		return;
	if (!walk_find_name_of_operation(walk)) {
		__u64 id = walk_route_of(walk->search.request);
		walk->event.operation = id == MANY_ROUTES ? 0 : id;
		return;
	}
	walk->event.operation = walk->code_id;
	if (walk_code_is_new(walk)) {
		/* Another thread may have changed the objects under us, but not twice alike. */
		if (!walk_find_name_of_operation(walk) || walk->code_id != walk->event.operation) {
			walk->event.operation = 0;
			return;
		}
		walk_send_name(walk);
	}
	walk_note_route(walk->search.request, walk->code_id);
}

#endif
