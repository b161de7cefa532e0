#include "recording/recorded_files.h"

#include <errno.h>

#include "recording/source_text.h"

#define MAX_LINEAGES 64

/* Reasons for having no text, beside those of errno. */
enum {
	CAME_FROM_NO_FILE = -1,
	FOUND_NOWHERE = -2,
	PAST_THE_TOTAL = -3,
	NOT_WANTED = -4,
};

struct claim_to_check {
	char *name;
	uint32_t line;
};

struct version {
	struct recorded_file file;
	struct recorded_files *owner;
	GArray *lineages; /* uint64_t: the latest programs that were found to run it */

	struct filesystem *filesystem; /* NULL once its text is settled */
	GArray *unchecked;             /* struct claim_to_check, until then */
	int failure;                   /* why it has no text, or 0 */
	GPtrArray *text;
	size_t bytes;
	uint32_t reach; /* its length in a report: up to its last line of text or claim */

	struct file_stamp stamp;
	enum file_change change;
	bool misfits, is_garbled;
};

struct recorded_files {
	GHashTable *versions; /* path -> array of struct version, oldest first */
	GHashTable *labels;   /* path -> struct version */
	size_t bytes, lines, blank_lines;
	bool refused_lines, wants_no_text;
};

static struct version *version_of(const struct recorded_file *file)
{
	G_STATIC_ASSERT(offsetof(struct version, file) == 0);
	return (struct version *)file;
}

static void claim_clear(void *claim)
{
	g_free(((struct claim_to_check *)claim)->name);
}

static struct version *version_create(struct recorded_files *files, const char *path, int failure)
{
	struct version *version = g_new0(struct version, 1);
	version->owner = files;
	version->file.path = g_strdup(path);
	version->file.real_path = g_strdup(path);
	/* Escapes keep two names apart where replacement characters would not. */
	version->file.display_path =
		g_utf8_validate(path, -1, NULL) ? g_strdup(path) : g_strescape(path, NULL);
	version->lineages = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	version->unchecked = g_array_new(FALSE, FALSE, sizeof(struct claim_to_check));
	g_array_set_clear_func(version->unchecked, claim_clear);
	version->text = g_ptr_array_new_with_free_func(g_free);
	version->failure = failure;
	return version;
}

static void version_destroy(void *data)
{
	struct version *version = data;
	version->owner->bytes -= version->bytes;
	version->owner->lines -= version->reach;
	filesystem_unref(version->filesystem);
	g_array_unref(version->lineages);
	g_array_unref(version->unchecked);
	g_ptr_array_unref(version->text);
	g_free(version->file.path);
	g_free(version->file.real_path);
	g_free(version->file.display_path);
	g_free(version->file.warning);
	g_free(version);
}

struct recorded_files *recorded_files_create(void)
{
	struct recorded_files *files = g_new0(struct recorded_files, 1);
	files->versions = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
						(GDestroyNotify)g_ptr_array_unref);
	files->labels = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, version_destroy);
	return files;
}

void recorded_files_destroy(struct recorded_files *files)
{
	g_hash_table_unref(files->versions);
	g_hash_table_unref(files->labels);
	g_free(files);
}

/* The text and its limits. */

void recorded_files_forgo_text(struct recorded_files *files)
{
	files->wants_no_text = true;
}

static bool has_text(const struct version *version)
{
	return !version->filesystem && !version->failure;
}

static bool fits(const struct version *version, const char *name, uint32_t line)
{
	return !has_text(version) || source_text_fits(version->text, name, line);
}

static bool extend(struct version *version, uint32_t reach)
{
	uint32_t more = reach - MIN(reach, version->reach);
	if (more && version->owner->lines + more > MAX_SOURCE_LINES_IN_ALL)
		return false;
	version->owner->lines += more;
	version->reach += more;
	return true;
}

static int read_text(struct version *version, enum haste haste)
{
	struct recorded_files *files = version->owner;
	if (files->wants_no_text)
		return NOT_WANTED;
	if (version->stamp.size > MAX_SOURCE_BYTES)
		return EFBIG;
	if (files->bytes + version->stamp.size > MAX_SOURCE_BYTES_IN_ALL)
		return PAST_THE_TOTAL;
	SCOPED_FOUND_FILE struct found_file found = { 0 };
	int failure = filesystem_look(version->filesystem, version->file.real_path, READING_TEXT,
				      haste, &found);
	if (failure)
		return failure;
	version->stamp = found.stamp;
	version->change = version->change ? version->change : found.change;
	/* A file with too many lines counts as well, or such files would be read without end. */
	version->bytes = found.bytes->len;
	files->bytes += version->bytes;
	version->is_garbled = !source_text_split(found.bytes, version->text);
	if (files->bytes <= MAX_SOURCE_BYTES_IN_ALL && extend(version, version->text->len))
		return 0;
	g_ptr_array_set_size(version->text, 0);
	return PAST_THE_TOTAL;
}

static void load(struct version *version, enum haste haste)
{
	if (!version->filesystem)
		return;
	version->failure = read_text(version, haste);
	if (version->failure == ETIMEDOUT)
		return;
	g_clear_pointer(&version->filesystem, filesystem_unref);
	for (guint i = 0; i < version->unchecked->len; i++) {
		struct claim_to_check claim =
			g_array_index(version->unchecked, struct claim_to_check, i);
		version->misfits |= !fits(version, claim.name, claim.line);
	}
	g_array_set_size(version->unchecked, 0);
}

void recorded_file_load(struct recorded_file *file)
{
	load(version_of(file), HURRIED);
}

bool recorded_file_is_unreadable(const struct recorded_file *file)
{
	const struct version *version = version_of(file);
	return version->failure && version->failure != NOT_WANTED && !version->filesystem;
}

static bool make_room(struct version *version, uint32_t line)
{
	if (line <= version->reach)
		return true;
	if (line > MAX_BLANK_LINES)
		load(version, HURRIED);
	size_t blanks = version->filesystem ? 0 : line - MIN(line, version->reach);
	if (line > version->text->len + MAX_BLANK_LINES ||
	    version->owner->blank_lines + blanks > MAX_BLANK_LINES_IN_ALL || !extend(version, line))
		return false;
	version->owner->blank_lines += blanks;
	return true;
}

bool recorded_file_claim(struct recorded_file *file, const char *name, uint32_t line)
{
	struct version *version = version_of(file);
	/* Any function needs a first line to stand on. */
	bool has_room = make_room(version, line) || line == 1;
	version->owner->refused_lines |= !has_room;
	version->misfits |= !fits(version, name, line);
	if (version->filesystem && has_room) {
		struct claim_to_check claim = { g_strdup(name), line };
		g_array_append_val(version->unchecked, claim);
	}
	return has_room;
}

/* What reports say. */

static const char *why_unreadable(int failure)
{
	switch (failure) {
	case CAME_FROM_NO_FILE:
		return "this code came from no file";
	case FOUND_NOWHERE:
		return "its name is relative, and leads to no readable file from where the program "
		       "has worked";
	case PAST_THE_TOTAL:
		return "a profile holds at most 128 MB and 2 million lines of source";
	case NOT_WANTED:
		return "no output shows source text, so none was kept";
	case ETIMEDOUT:
		return "its mount did not answer";
	case EFBIG:
		return "it is larger than 64 MB";
	case EINVAL:
		return "it is not a regular file";
	case EBADMSG:
		return "its zip archive is damaged";
	case ENOTSUP:
		return "its zip archive uses ZIP64, encryption or a compression other than deflate";
	default:
		return g_strerror(failure);
	}
}

static char *warning_for(const struct version *version)
{
	static const char *const changes[] = {
		[FILE_MODIFIED] = "this file was modified",
		[FILE_REPLACED] = "this file was replaced, moved or given other rights",
		[FILE_RELINKED] = "a link on the way to this file was switched",
	};
	if (version->failure)
		return g_strdup_printf("source not available: %s",
				       why_unreadable(version->failure));
	if (version->change)
		return g_strdup_printf("%s after the program started, %s the code that ran",
				       changes[version->change],
				       version->misfits ? "and the text does not match"
							: "so the text may not be");
	if (version->misfits)
		return g_strdup("this text does not match the code that ran, so figures may be "
				"beside the wrong lines");
	return version->is_garbled ? g_strdup("some of this file's bytes could not be decoded")
				   : NULL;
}

const GPtrArray *recorded_file_text(struct recorded_file *file)
{
	load(version_of(file), PATIENT);
	g_free(file->warning);
	file->warning = warning_for(version_of(file));
	return version_of(file)->text;
}

void recorded_files_describe(const struct recorded_files *files, struct profile *profile)
{
	g_autofree char *stalled = readers_stalled_path();
	if (stalled)
		profile_add_note(profile,
				 "The mount that holds %s did not answer, so sources and native "
				 "function names from it may be missing.",
				 stalled);
	if (files->refused_lines)
		profile_add_note(
			profile,
			"Some code gave line numbers far past the end of its source, or past "
			"the lines that a profile can hold. Its figures went to its callers.");
}

/* Which file a code object comes from. */

static bool is_run_by(const struct version *version, uint64_t lineage)
{
	for (guint i = 0; i < version->lineages->len; i++)
		if (g_array_index(version->lineages, uint64_t, i) == lineage)
			return true;
	return false;
}

static void add_lineage(struct version *version, uint64_t lineage)
{
	if (is_run_by(version, lineage))
		return;
	if (version->lineages->len == MAX_LINEAGES)
		g_array_remove_index(version->lineages, 0);
	g_array_append_val(version->lineages, lineage);
}

static const GPtrArray *versions_at(const struct recorded_files *files, const char *path)
{
	static const GPtrArray none;
	const GPtrArray *versions = g_hash_table_lookup(files->versions, path);
	return versions ? versions : &none;
}

static struct version *add_version(struct recorded_files *files, struct version *version)
{
	GPtrArray *versions = g_hash_table_lookup(files->versions, version->file.path);
	if (!versions) {
		versions = g_ptr_array_new_with_free_func(version_destroy);
		g_hash_table_insert(files->versions, version->file.path, versions);
	}
	g_ptr_array_add(versions, version);
	if (versions->len > 1) {
		g_autofree char *plain = version->file.display_path;
		version->file.display_path = g_strdup_printf("%s [%u]", plain, versions->len);
	}
	return version;
}

/* The first that the code fits, or else the first; of one lineage, or of any with 0. */
static struct version *best_version(const GPtrArray *versions, uint64_t lineage,
				    const struct code_origin *origin)
{
	struct version *first = NULL;
	for (guint i = 0; i < versions->len; i++) {
		struct version *version = versions->pdata[i];
		if (lineage && !is_run_by(version, lineage))
			continue;
		if (fits(version, origin->name, origin->first_line))
			return version;
		first = first ? first : version;
	}
	return first;
}

static bool have_same_text(struct version *a, struct version *b)
{
	load(a, HURRIED);
	load(b, HURRIED);
	if (a->failure != b->failure || a->text->len != b->text->len)
		return false;
	for (guint i = 0; i < a->text->len; i++)
		if (strcmp(a->text->pdata[i], b->text->pdata[i]) != 0)
			return false;
	return true;
}

/* Takes over `fresh`. Replicas of a container have the same text in files of their own. */
static struct version *merge_version(struct recorded_files *files, struct version *fresh)
{
	const GPtrArray *versions = versions_at(files, fresh->file.path);
	struct version *same = NULL;
	for (guint i = 0; !same && i < versions->len; i++) {
		struct version *known = versions->pdata[i];
		if (memcmp(&known->stamp, &fresh->stamp, sizeof(fresh->stamp)) == 0) {
			same = known;
			same->change = same->change ? same->change : fresh->change;
		}
	}
	for (guint i = 0; !same && i < versions->len; i++)
		if (have_same_text(versions->pdata[i], fresh))
			same = versions->pdata[i];
	if (!same && versions->len < MAX_FILE_VERSIONS)
		return add_version(files, fresh);
	if (!same) {
		same = versions->pdata[0];
		same->misfits = true;
	}
	version_destroy(fresh);
	return same;
}

/* What is at `place` now. `path` is its name with no "..". NULL, with *failure set, if nothing. */
static struct version *look_at(struct recorded_files *files, const struct code_origin *origin,
			       const char *place, const char *path, int *failure)
{
	SCOPED_FOUND_FILE struct found_file found = { 0 };
	*failure = filesystem_look(origin->filesystem, place, READING_STATUS, HURRIED, &found);
	if (*failure && (*failure != ETIMEDOUT || versions_at(files, path)->len))
		return NULL;
	struct version *fresh = version_create(files, path, *failure);
	fresh->filesystem = filesystem_ref(origin->filesystem);
	fresh->stamp = found.stamp;
	fresh->change = found.change;
	g_free(fresh->file.real_path);
	fresh->file.real_path = g_strdup(found.real_path ? found.real_path : place);
	return merge_version(files, fresh);
}

/* A program goes on with the text that it was found to run, for as long as its code fits that. */
static struct version *version_at(struct recorded_files *files, const struct code_origin *origin,
				  const char *place, enum file_room room, int *failure)
{
	g_autofree char *path = g_canonicalize_filename(place, "/");
	uint64_t lineage = filesystem_lineage(origin->filesystem);
	struct version *own = best_version(versions_at(files, path), lineage, origin);
	if (room == ROOM_FOR_NONE || (own && fits(own, origin->name, origin->first_line)))
		return own;
	struct version *found = look_at(files, origin, place, path, failure);
	/* The program may have left its root since, or the file may have been removed. */
	if (!found && !own && (origin->filename[0] == '/' || *failure == ETIMEDOUT))
		return best_version(versions_at(files, path), 0, origin);
	if (!found || (own && !fits(found, origin->name, origin->first_line)))
		return own;
	add_lineage(found, lineage);
	return found;
}

static struct version *unreadable_version(struct recorded_files *files, const char *path,
					  int failure, enum file_room room)
{
	const GPtrArray *versions = versions_at(files, path);
	if (versions->len)
		return versions->pdata[0];
	return room == ROOM_FOR_ANY ? add_version(files, version_create(files, path, failure))
				    : NULL;
}

static struct version *find_absolute(struct recorded_files *files, const struct code_origin *origin,
				     enum file_room room)
{
	int failure = 0;
	struct version *version = version_at(files, origin, origin->filename, room, &failure);
	if (version)
		return version;
	g_autofree char *path = g_canonicalize_filename(origin->filename, "/");
	version = unreadable_version(files, path, failure, room);
	if (version && room != ROOM_FOR_NONE)
		add_lineage(version, filesystem_lineage(origin->filesystem));
	return version;
}

static struct version *find_relative(struct recorded_files *files, const struct code_origin *origin,
				     enum file_room room)
{
	g_auto(GStrv) places = filesystem_candidates(origin->filesystem, origin->filename);
	struct version *first = NULL;
	for (char **place = places; *place; place++) {
		int failure = 0;
		struct version *version = version_at(files, origin, *place, room, &failure);
		if (version && places[1])
			load(version, HURRIED);
		if (version && fits(version, origin->name, origin->first_line))
			return version;
		first = first ? first : version;
	}
	return first ? first : unreadable_version(files, origin->filename, FOUND_NOWHERE, room);
}

struct recorded_file *recorded_files_find(struct recorded_files *files,
					  const struct code_origin *origin, enum file_room room)
{
	const char *name = origin->filename;
	struct version *version = name[0] == '<'
					  ? unreadable_version(files, name, CAME_FROM_NO_FILE, room)
				  : name[0] == '/' ? find_absolute(files, origin, room)
						   : find_relative(files, origin, room);
	return version ? &version->file : NULL;
}

struct recorded_file *recorded_files_recall(const struct recorded_files *files,
					    const struct code_origin *origin)
{
	const GPtrArray *versions = versions_at(files, origin->filename);
	if (origin->filename[0] == '<')
		return versions->len ? &((struct version *)versions->pdata[0])->file : NULL;
	struct version *own =
		best_version(versions, filesystem_lineage(origin->filesystem), origin);
	return own && fits(own, origin->name, origin->first_line) ? &own->file : NULL;
}

struct recorded_file *recorded_files_label(struct recorded_files *files, const char *path)
{
	struct version *label = g_hash_table_lookup(files->labels, path);
	if (!label) {
		label = version_create(files, path, CAME_FROM_NO_FILE);
		g_hash_table_insert(files->labels, label->file.path, label);
	}
	return &label->file;
}

struct recorded_file *recorded_files_carry(struct recorded_files *files,
					   const struct recorded_file *other)
{
	const struct version *model = version_of(other);
	if (g_hash_table_lookup(model->owner->labels, other->path) == model)
		return recorded_files_label(files, other->path);
	const GPtrArray *versions = versions_at(files, other->path);
	for (guint i = 0; i < versions->len; i++) {
		struct version *known = versions->pdata[i];
		if (memcmp(&known->stamp, &model->stamp, sizeof(model->stamp)) == 0)
			return &known->file;
	}
	struct version *copy = version_create(files, other->path, model->failure);
	g_free(copy->file.real_path);
	copy->file.real_path = g_strdup(other->real_path);
	g_array_append_vals(copy->lineages, model->lineages->data, model->lineages->len);
	copy->filesystem = model->filesystem ? filesystem_ref(model->filesystem) : NULL;
	strings_extend(copy->text, model->text);
	copy->bytes = model->bytes;
	files->bytes += copy->bytes;
	copy->reach = copy->text->len;
	files->lines += copy->reach;
	copy->stamp = model->stamp;
	copy->change = model->change;
	copy->is_garbled = model->is_garbled;
	return &add_version(files, copy)->file;
}
