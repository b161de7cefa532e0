#include "report/text/native.h"

#include "profile/packages.h"
#include "report/findings.h"

#define SHOWN_LINES 5
#define SHOWN_LEAVES 3
#define NOTABLE_LINE_PERCENT 5
#define NOTABLE_LEAF_SHARE 0.1
#define OPAQUE_PERCENT 50
#define OPAQUE_SEC 0.1
#define MAX_PLACE_WIDTH 28

struct entry {
	const char *path;
	const struct row *row;
};

static int most_native_first(const void *left, const void *right)
{
	return COMPARE(((const struct entry *)right)->row->figures.of[NATIVE_SEC],
		       ((const struct entry *)left)->row->figures.of[NATIVE_SEC]);
}

/* Whether one function has much of its time. An address in a stripped interpreter tells nothing. */
static bool has_telling_leaf(const struct row *row)
{
	for (guint i = 0; i < MIN(row->native_leaves->len, SHOWN_LEAVES); i++) {
		const struct native_leaf *leaf =
			&g_array_index(row->native_leaves, struct native_leaf, i);
		bool is_address = strstr(leaf->function, "+0x") &&
				  (g_str_has_prefix(leaf->function, "python") ||
				   g_str_has_prefix(leaf->function, "libpython"));
		if (!is_address &&
		    leaf->seconds >= NOTABLE_LEAF_SHARE * row->figures.of[NATIVE_SEC])
			return true;
	}
	return false;
}

static GArray *rank(const struct profile *profile, double least_percent, bool is_full)
{
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
	for (guint i = 0; i < profile->files->len; i++) {
		const struct source_file *file = profile->files->pdata[i];
		for (guint at = 0; at < file->lines->len; at++) {
			struct entry entry = { file->path,
					       &g_array_index(file->lines, struct row, at) };
			if (entry.row->native_leaves && (is_full || has_telling_leaf(entry.row)) &&
			    profile_cpu_percent(profile, entry.row->figures.of[NATIVE_SEC]) >=
				    least_percent)
				g_array_append_val(entries, entry);
		}
	}
	g_array_sort(entries, most_native_first);
	return g_array_set_size(entries, MIN(entries->len, SHOWN_LINES));
}

static void put_leaves(struct terminal *terminal, const char *place, int place_width,
		       const struct row *row)
{
	for (guint i = 0; i < MIN(row->native_leaves->len, SHOWN_LEAVES); i++) {
		const struct native_leaf *leaf =
			&g_array_index(row->native_leaves, struct native_leaf, i);
		if (i && leaf->seconds < NOTABLE_LEAF_SHARE * row->figures.of[NATIVE_SEC])
			break;
		g_autofree char *seconds = format_seconds(leaf->seconds);
		g_autofree char *library = g_path_get_basename(leaf->module);
		g_autofree char *origin = g_strconcat("  ", library, NULL);
		terminal_pad(terminal, 2);
		terminal_put_tail(terminal, INK_PLAIN, i ? "" : place, place_width);
		terminal_put_right(terminal, INK_NATIVE, seconds, 7);
		terminal_pad(terminal, 2);
		terminal_put(terminal, INK_PLAIN, leaf->function);
		if (!g_str_has_prefix(leaf->function, library))
			terminal_put(terminal, INK_FAINT, origin);
		terminal_end_line(terminal);
	}
}

void text_put_native(struct terminal *terminal, const struct profile *profile)
{
	static const char title[] = "Native code";
	g_autoptr(GArray) entries =
		rank(profile, MAX(NOTABLE_LINE_PERCENT, terminal->style.text.min_percent),
		     terminal->style.text.full);
	if (!entries->len)
		return;
	g_autoptr(GPtrArray) places = g_ptr_array_new_with_free_func(g_free);
	int place_width = (int)strlen(title) - 2;
	for (guint i = 0; i < entries->len; i++) {
		const struct entry *entry = &g_array_index(entries, struct entry, i);
		g_ptr_array_add(places, format_place(profile, entry->path, entry->row->line));
		place_width = CLAMP(text_width(places->pdata[i]), place_width, MAX_PLACE_WIDTH);
	}
	terminal_end_line(terminal);
	terminal_put_tail(terminal, INK_BOLD, title, place_width + 2);
	terminal_put_right(terminal, INK_NATIVE, "self", 7);
	terminal_end_line(terminal);
	for (guint i = 0; i < entries->len; i++)
		put_leaves(terminal, places->pdata[i], place_width,
			   g_array_index(entries, struct entry, i).row);
}

void text_put_native_advice(struct terminal *terminal, const struct profile *profile)
{
	for (guint i = 0; i < profile->frames->len; i++)
		if (profile_frame(profile, i)->native)
			return;
	for (guint i = 0; i < profile->files->len; i++) {
		const struct source_file *file = profile->files->pdata[i];
		for (guint at = 0; path_in_site_packages(file->path) && at < file->lines->len;
		     at++) {
			const struct row *row = &g_array_index(file->lines, struct row, at);
			const double *of = row->figures.of;
			double percent = profile_cpu_percent(profile, of[NATIVE_SEC]);
			if (percent < OPAQUE_PERCENT || of[NATIVE_SEC] < OPAQUE_SEC ||
			    !row->native_leaves || has_telling_leaf(row) ||
			    of[IMPORT_SEC] > of[NATIVE_SEC] / 2)
				continue;
			g_autofree char *place = format_place(profile, file->path, row->line);
			terminal_end_line(terminal);
			terminal_paragraph(terminal, INK_PLAIN,
					   "%.0f%% of the CPU time is spread over native code "
					   "under %s. Record with --native to see its calls.",
					   percent, place);
			return;
		}
	}
}
