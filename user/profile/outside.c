#include "profile/outside.h"

#include "profile/packages.h"

/* How good a frame is to stand for a stack that is outside. */
enum merit {
	MERIT_NONE,
	MERIT_FILELESS,
	MERIT_STANDARD,
	MERIT_PACKAGE,
};

static enum merit merit_of(const struct frame *frame)
{
	if (frame->native)
		return MERIT_NONE;
	g_autofree char *package = package_of(frame->file);
	if (!package)
		return frame->file[0] == '<' ? MERIT_FILELESS : MERIT_PACKAGE;
	/* An event loop works for its tasks, and not for whoever started it. */
	return path_in_site_packages(frame->file) || strcmp(package, "asyncio") == 0
		       ? MERIT_PACKAGE
		       : MERIT_STANDARD;
}

static int64_t frame_for(const struct profile *profile, const struct stack *stack,
			 const bool *charged, const enum merit *merits)
{
	const uint32_t *frames = (const uint32_t *)stack->frames->data;
	int64_t best = STACK_WITHOUT_PYTHON;
	for (guint i = 0; i < stack->frames->len; i++) {
		if (charged[frames[i]])
			return STACK_IN_SCOPE;
		if (merits[frames[i]] >= (best < 0 ? MERIT_FILELESS : merits[best]) &&
		    !(best >= 0 && frame_is_part_of(profile_frame(profile, frames[i]),
						    profile_frame(profile, (uint32_t)best))))
			best = frames[i];
	}
	return best;
}

int64_t *outside_frames(const struct profile *profile)
{
	g_autofree const struct row **rows = profile_rows_of_frames(profile);
	g_autofree bool *charged = g_new(bool, profile->frames->len + 1);
	g_autofree enum merit *merits = g_new(enum merit, profile->frames->len + 1);
	for (guint i = 0; i < profile->frames->len; i++) {
		charged[i] = rows[i] != NULL;
		merits[i] = merit_of(profile_frame(profile, i));
	}
	int64_t *frames = g_new(int64_t, profile->stacks->len + 1);
	for (guint i = 0; i < profile->stacks->len; i++)
		frames[i] = frame_for(profile, &g_array_index(profile->stacks, struct stack, i),
				      charged, merits);
	return frames;
}

static void package_clear(void *package)
{
	g_free(((struct outside_package *)package)->name);
	g_array_unref(((struct outside_package *)package)->functions);
}

/* Takes over `key`. A new element is all zero. */
static void *element_for(GHashTable *positions, char *key, GArray *array)
{
	guint position = GPOINTER_TO_UINT(g_hash_table_lookup(positions, key));
	if (!position)
		position = g_array_set_size(array, array->len + 1)->len;
	g_hash_table_insert(positions, key, GUINT_TO_POINTER(position));
	return array->data + (size_t)(position - 1) * g_array_get_element_size(array);
}

static char *package_name(const struct frame *frame)
{
	if (!frame)
		return g_strdup(NO_FRAMES);
	char *package = package_of(frame->file);
	return package ? package : g_path_get_basename(frame->file);
}

static void add_stack(GArray *packages, GHashTable *positions, const struct frame *frame,
		      const struct figures *figures)
{
	g_autofree char *name = package_name(frame);
	struct outside_package *package =
		element_for(positions, g_strconcat("package ", name, NULL), packages);
	if (!package->name) {
		package->name = g_steal_pointer(&name);
		package->functions = g_array_new(FALSE, TRUE, sizeof(struct outside_function));
	}
	figures_add(&package->figures, figures);
	if (!frame)
		return;
	struct outside_function *function = element_for(
		positions,
		g_strdup_printf("%zu %s%s", strlen(frame->file), frame->file, frame->function),
		package->functions);
	function->file = frame->file;
	function->name = frame->function;
	figures_add(&function->figures, figures);
}

static int busiest_package_first(const void *left, const void *right)
{
	return COMPARE(figures_cpu_sec(&((const struct outside_package *)right)->figures),
		       figures_cpu_sec(&((const struct outside_package *)left)->figures));
}

static int busiest_function_first(const void *left, const void *right)
{
	return COMPARE(figures_cpu_sec(&((const struct outside_function *)right)->figures),
		       figures_cpu_sec(&((const struct outside_function *)left)->figures));
}

GArray *outside_packages(const struct profile *profile)
{
	GArray *packages = g_array_new(FALSE, TRUE, sizeof(struct outside_package));
	g_array_set_clear_func(packages, package_clear);
	g_autoptr(GHashTable) positions =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autofree int64_t *frames = outside_frames(profile);
	for (guint i = 0; i < profile->stacks->len; i++)
		if (frames[i] != STACK_IN_SCOPE)
			add_stack(packages, positions,
				  frames[i] < 0 ? NULL
						: profile_frame(profile, (uint32_t)frames[i]),
				  &g_array_index(profile->stacks, struct stack, i).figures);
	g_array_sort(packages, busiest_package_first);
	for (guint i = 0; i < packages->len; i++)
		g_array_sort(g_array_index(packages, struct outside_package, i).functions,
			     busiest_function_first);
	return packages;
}
