#include "report/text/outside_table.h"

#include "profile/file_names.h"
#include "profile/outside.h"
#include "report/findings.h"
#include "report/text/columns.h"

#define LEADING_PERCENT 25
#define TABLE_PERCENT 5 /* of the CPU time or of the peak */
#define ROW_PERCENT 2
#define TABLE_SEC 0.05
#define TABLE_MB 8
#define SHOWN_PACKAGES 5
#define SHOWN_FUNCTIONS 3
#define NAMED_PACKAGES 3
#define CELL_WIDTH 7
#define MAX_NAME_WIDTH 44

static double cpu_percent(const struct profile *profile, const struct figures *figures)
{
	return profile_cpu_percent(profile, figures_cpu_sec(figures));
}

static double peak_percent(const struct profile *profile, const struct figures *figures)
{
	double peak_mb = profile->totals.of[PEAK_MB];
	return peak_mb > 0 && figures->of[AT_PEAK_MB] >= 1 ? 100 * figures->of[AT_PEAK_MB] / peak_mb
							   : 0;
}

static bool has_cpu(const struct profile *profile)
{
	return cpu_percent(profile, &profile->outside) >= TABLE_PERCENT &&
	       figures_cpu_sec(&profile->outside) >= TABLE_SEC;
}

static bool has_memory(const struct profile *profile)
{
	return peak_percent(profile, &profile->outside) >= TABLE_PERCENT &&
	       profile->outside.of[AT_PEAK_MB] >= TABLE_MB;
}

bool outside_leads(const struct profile *profile)
{
	return cpu_percent(profile, &profile->outside) >= LEADING_PERCENT;
}

char *format_outside(const struct profile *profile)
{
	double percent = cpu_percent(profile, &profile->outside);
	bool has_peak = profile->has_memory && profile->outside.of[PEAK_MB] >= 1;
	if (percent < NOTABLE_PERCENT && !has_peak)
		return NULL;
	g_autofree char *peak = format_peak(profile, &profile->outside);
	GString *text = g_string_new(NULL);
	g_string_printf(text, "%.0f%% of the CPU time%s%s had no frame in scope", percent,
			has_peak ? " and a peak of " : "", has_peak ? peak : "");
	g_autoptr(GArray) packages = has_cpu(profile) ? outside_packages(profile) : NULL;
	for (guint i = 0; packages && i < MIN(packages->len, NAMED_PACKAGES); i++) {
		const struct outside_package *package =
			&g_array_index(packages, struct outside_package, i);
		if (cpu_percent(profile, &package->figures) >= ROW_PERCENT)
			g_string_append_printf(text, "%s %s %.0f%%", i ? "," : ":", package->name,
					       cpu_percent(profile, &package->figures));
	}
	return g_string_free(text, FALSE);
}

struct entry {
	const char *name, *file; /* a package has no file */
	const struct figures *figures;
	double percent;
};

static struct entry entry_for(const struct profile *profile, const char *name, const char *file,
			      const struct figures *figures)
{
	return (struct entry){ name, file, figures,
			       MAX(cpu_percent(profile, figures),
				   has_memory(profile) ? peak_percent(profile, figures) : 0) };
}

struct group {
	struct entry package;
	const GArray *functions;
};

/* Also sorts groups, which begin with an entry. */
static int largest_first(const void *left, const void *right)
{
	return COMPARE(((const struct entry *)right)->percent,
		       ((const struct entry *)left)->percent);
}

static void add_functions(GArray *entries, const struct terminal *terminal,
			  const struct profile *profile, const struct group *group)
{
	g_autoptr(GArray) ranked = g_array_new(FALSE, FALSE, sizeof(struct entry));
	for (guint i = 0; i < group->functions->len; i++) {
		const struct outside_function *function =
			&g_array_index(group->functions, struct outside_function, i);
		struct entry entry =
			entry_for(profile, function->name, function->file, &function->figures);
		if (entry.percent >= MAX(ROW_PERCENT, terminal->style.text.min_percent))
			g_array_append_val(ranked, entry);
	}
	g_array_sort(ranked, largest_first);
	g_array_append_vals(entries, ranked->data,
			    terminal->style.text.full ? ranked->len
						      : MIN(ranked->len, SHOWN_FUNCTIONS));
}

static GArray *choose_entries(const struct terminal *terminal, const struct profile *profile,
			      const GArray *packages)
{
	g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(struct group));
	for (guint i = 0; i < packages->len; i++) {
		const struct outside_package *package =
			&g_array_index(packages, struct outside_package, i);
		struct group group = { entry_for(profile, package->name, NULL, &package->figures),
				       package->functions };
		if (group.package.percent >= MAX(ROW_PERCENT, terminal->style.text.min_percent))
			g_array_append_val(groups, group);
	}
	g_array_sort(groups, largest_first);
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
	for (guint i = 0; i < groups->len && (i < SHOWN_PACKAGES || terminal->style.text.full);
	     i++) {
		const struct group *group = &g_array_index(groups, struct group, i);
		g_array_append_val(entries, group->package);
		add_functions(entries, terminal, profile, group);
	}
	return entries;
}

static void put_entry(struct terminal *terminal, const struct profile *profile,
		      const struct entry *entry, int name_width)
{
	double percent = cpu_percent(profile, entry->figures);
	g_autofree char *share = g_strdup_printf("%.0f%%", percent);
	g_autofree char *seconds = format_seconds(figures_cpu_sec(entry->figures));
	g_autofree char *size = format_marked_size(profile, entry->figures, AT_PEAK_MB);
	g_autofree char *name = format_function(entry->name);
	int indent = entry->file ? 4 : 2;
	terminal_pad(terminal, indent);
	terminal_put_tail(terminal, entry->file ? INK_PLAIN : INK_BOLD, name, name_width - indent);
	terminal_put_right(terminal, INK_PLAIN, percent >= NOTABLE_PERCENT ? share : "",
			   CELL_WIDTH);
	terminal_put_right(terminal, INK_PLAIN, percent >= NOTABLE_PERCENT ? seconds : "",
			   CELL_WIDTH);
	if (has_memory(profile))
		terminal_put_right(terminal, INK_MEMORY,
				   entry->figures->of[AT_PEAK_MB] >= NOTABLE_MB ? size : "",
				   CELL_WIDTH + 1);
}

void text_put_outside(struct terminal *terminal, const struct profile *profile)
{
	static const char title[] = "Outside the scope";
	if (!has_cpu(profile) && !has_memory(profile))
		return;
	g_autoptr(GArray) packages = outside_packages(profile);
	g_autoptr(GArray) entries = choose_entries(terminal, profile, packages);
	/* The summary has named a lone package, and NO_FRAMES has no more to tell. */
	if (entries->len < 2)
		return;
	int name_width = (int)strlen(title);
	for (guint i = 0; i < entries->len; i++) {
		g_autofree char *name =
			format_function(g_array_index(entries, struct entry, i).name);
		name_width = MAX(name_width, MIN(text_width(name) + 4,
						 MIN(MAX_NAME_WIDTH, terminal->style.width / 2)));
	}
	SCOPED_FILE_NAMES *names = file_names_create(profile);
	terminal_end_line(terminal);
	terminal_put_tail(terminal, INK_BOLD, title, name_width);
	terminal_put_right(terminal, INK_PLAIN, "CPU", 2 * CELL_WIDTH);
	if (has_memory(profile))
		terminal_put_right(terminal, INK_MEMORY, "at peak", CELL_WIDTH + 1);
	terminal_end_line(terminal);
	for (guint i = 0; i < entries->len; i++) {
		const struct entry *entry = &g_array_index(entries, struct entry, i);
		put_entry(terminal, profile, entry, name_width);
		terminal_pad(terminal, 2);
		if (entry->file)
			terminal_put(terminal, INK_FAINT, file_name(names, entry->file));
		terminal_end_line(terminal);
	}
}
