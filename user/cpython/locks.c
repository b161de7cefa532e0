#include "cpython/locks.h"

/* The C frames from acquire() to the system call take under half of this. */
#define ACQUIRING_WORDS 256

/*
 * Words after the object header. The first is a PyMutex, or else points to a semaphore: in a Lock
 * up to 3.13.0, and in an RLock up to 3.13.
 */
enum {
	LOCK_PRIMITIVE = 0,
	RLOCK_OWNER = 1,
	LOCK_IS_LOCKED = 2, /* with a semaphore */
};

static uint64_t field_value(const struct object_reader *reader, uint64_t lock, unsigned index)
{
	return object_word(reader, object_field(reader, lock, index));
}

bool lock_read(const struct object_reader *reader, uint64_t object, struct lock_state *state)
{
	g_autofree char *type = object_type_name(reader, object);
	if (g_strcmp0(type, "_thread.RLock") == 0) {
		uint64_t owner = field_value(reader, object, RLOCK_OWNER);
		*state = (struct lock_state){ true, owner != 0, owner };
		return true;
	}
	if (g_strcmp0(type, "_thread.lock") != 0)
		return false;
	uint64_t size =
		object_word(reader, object_type(reader, object) + reader->objects->type_size);
	bool has_semaphore = size > object_field(reader, 0, LOCK_IS_LOCKED);
	uint64_t flags =
		field_value(reader, object, has_semaphore ? LOCK_IS_LOCKED : LOCK_PRIMITIVE);
	*state = (struct lock_state){ .is_locked = flags & 1 };
	return true;
}

static bool is_lock(const struct object_reader *reader, uint64_t object)
{
	struct lock_state state;
	return lock_read(reader, object, &state);
}

uint64_t lock_behind(const struct object_reader *reader, uint64_t object)
{
	if (object_is(reader, object, "Condition"))
		object = object_attribute(reader, object, "_lock");
	return is_lock(reader, object) ? object : 0;
}

uint64_t lock_at_futex(const struct object_reader *reader, uint64_t futex, uint64_t sp)
{
	/* For a PyMutex it sleeps on a semaphore on its own stack, which follows the mutex's
	 * address. */
	if (futex - sp < ACQUIRING_WORDS * sizeof(uint64_t)) {
		uint64_t lock =
			object_word(reader, futex - 8) - object_field(reader, 0, LOCK_PRIMITIVE);
		return is_lock(reader, lock) ? lock : 0;
	}
	/* Otherwise the futex starts the lock's semaphore, and some C frame has saved the lock. */
	g_autoptr(GArray) stack = object_words(reader, sp, ACQUIRING_WORDS);
	for (guint i = 0; i < stack->len; i++) {
		uint64_t word = g_array_index(stack, uint64_t, i);
		if (word && word % 8 == 0 && field_value(reader, word, LOCK_PRIMITIVE) == futex &&
		    is_lock(reader, word))
			return word;
	}
	return 0;
}

uint64_t gil_address(const struct object_reader *reader, uint64_t interp)
{
	const struct py_layout *py = reader->py;
	return py->interp_gil ? object_word(reader, interp + py->interp_gil)
			      : py->runtime + py->runtime_gil;
}

bool gil_is_locked(const struct object_reader *reader, uint64_t gil)
{
	return (int32_t)object_word(reader, gil + reader->objects->gil_locked) > 0;
}
