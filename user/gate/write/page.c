#include "gate/write/page.h"

#include "gate/amounts.h"
#include "gate/wording.h"
#include "profile/json/stream.h"
#include "report/page/page.h"

/* No flame graph could show a node with less than this share of every measure. */
#define SMALLEST_SHARE 1e-4

extern const struct embedded_file diff_page_files[];

static const enum measure drawn[] = { MEASURE_CPU, MEASURE_WALL, MEASURE_ALLOCATED,
				      MEASURE_COPIED };
#define DRAWN G_N_ELEMENTS(drawn)

/* A function under one chain of callers. The root is node 0, and parents come first. */
struct node {
	guint parent;
	const char *name, *path;
	double amount[DRAWN][SIDES];
};

struct tree {
	GArray *nodes;
	GHashTable *children; /* the parent and what identifies the function -> an index */
	GHashTable *subjects; /* struct named_function -> struct subject */
};

/* Lines play no part, and nor do directories: a library is somewhere else in each virtualenv. */
static guint child_for(struct tree *tree, guint parent, const struct frame *frame,
		       const struct named_function *function)
{
	const struct subject *subject = g_hash_table_lookup(tree->subjects, function);
	g_autofree char *file = g_path_get_basename(frame->file);
	const char *dot = frame->native ? NULL : strrchr(frame->function, '.');
	char *key = subject ? g_strdup_printf("%u %p", parent, (const void *)subject)
			    : g_strdup_printf("%u %s/%s", parent, file,
					      dot ? dot + 1 : frame->function);
	guint index = GPOINTER_TO_UINT(g_hash_table_lookup(tree->children, key));
	if (!index) {
		struct node node = { .parent = parent,
				     .name = subject ? subject->code.function : frame->function,
				     .path = subject ? subject->code.path : frame->file };
		index = g_array_append_val(tree->nodes, node)->len - 1;
	}
	g_hash_table_insert(tree->children, key, GUINT_TO_POINTER(index));
	return index;
}

static void add_side(struct tree *tree, const struct verdict *verdict, enum side name)
{
	const struct run_set *side = &verdict->comparison->sides[name];
	for (guint i = 1; i < verdict->subjects->len; i++) {
		struct subject *subject = verdict->subjects->pdata[i];
		if (subject->function[name])
			g_hash_table_insert(tree->subjects, (void *)subject->function[name],
					    subject);
	}
	double scales[DRAWN];
	for (size_t i = 0; i < DRAWN; i++)
		scales[i] = summed_figure_scale(verdict->comparison, name, drawn[i]);
	for (guint i = 0; i < side->sum->stacks->len; i++) {
		const struct stack *stack = &g_array_index(side->sum->stacks, struct stack, i);
		struct amounts amounts = amounts_of(&stack->figures);
		for (guint depth = 0, node = 0;; depth++) {
			for (size_t at = 0; at < DRAWN; at++)
				g_array_index(tree->nodes, struct node, node).amount[at][name] +=
					amounts.of[drawn[at]] * scales[at];
			if (depth == stack->frames->len)
				break;
			uint32_t frame = g_array_index(stack->frames, uint32_t, depth);
			node = child_for(tree, node, profile_frame(side->sum, frame),
					 side->functions->of_frame[frame]);
		}
	}
}

static void put_nodes(const GArray *nodes, FILE *out)
{
	const struct node *root = &g_array_index(nodes, struct node, 0);
	for (guint i = 0; i < nodes->len; i++) {
		const struct node *node = &g_array_index(nodes, struct node, i);
		json_auto_t *amounts = json_array();
		bool shows = i == 0;
		for (size_t at = 0; at < DRAWN; at++) {
			const double *amount = node->amount[at];
			json_array_append_new(amounts, json_pack("[oo]", figure_json(amount[BASE]),
								 figure_json(amount[NEW])));
			for (int side = 0; side < SIDES; side++)
				shows |= amount[side] > SMALLEST_SHARE * root->amount[at][side];
		}
		if (shows)
			put_json(out, separator(i),
				 json_pack("{si si ss ss sO}", "id", (int)i, "parent",
					   (int)node->parent, "name", node->name, "path",
					   node->path, "amounts", amounts));
	}
}

static void put_tree(const struct verdict *verdict, FILE *out)
{
	g_autoptr(GArray) nodes = g_array_new(FALSE, FALSE, sizeof(struct node));
	g_autoptr(GHashTable) children =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) subjects = g_hash_table_new(NULL, NULL);
	struct tree tree = { nodes, children, subjects };
	struct node root = { .name = "whole run", .path = "" };
	g_array_append_val(nodes, root);
	add_side(&tree, verdict, NEW);
	if (comparison_has_base(verdict->comparison))
		add_side(&tree, verdict, BASE);
	put_nodes(nodes, out);
}

static json_t *measures_json(const struct verdict *verdict)
{
	const struct comparison *comparison = verdict->comparison;
	json_t *measures = json_array();
	for (size_t i = 0; i < DRAWN && comparison->subjects->len; i++)
		if (run_set_measures(&comparison->sides[NEW], drawn[i], true) &&
		    (!comparison_has_base(comparison) || comparison->is_compared[drawn[i]]))
			json_array_append_new(measures,
					      json_pack("{ss si sb}", "name",
							measure_names[drawn[i]], "index", (int)i,
							"isTime", measure_is_time(drawn[i])));
	return measures;
}

static json_t *item_json(const struct item *item)
{
	json_t *clues = json_array();
	for (guint i = 0; i < item->clues->len; i++) {
		const struct clue *clue = &g_array_index(item->clues, struct clue, i);
		json_array_append_new(clues,
				      json_pack("{ss ss ss}", "place", clue->place, "amounts",
						clue->amounts, "text", clue->text));
	}
	return json_pack("{ss sb ss ss ss ss ss so}", "section", section_titles[item->section],
			 "fails", section_fails(item->section), "name", item->name, "place",
			 item->place, "measure", item->measure, "amounts", item->amounts, "remark",
			 item->remark, "clues", clues);
}

void verdict_write_page(const struct verdict *verdict, const struct report_style *style, FILE *out)
{
	g_autofree char *headline = verdict_headline(verdict);
	g_autofree char *context = verdict_context(verdict);
	page_begin(out, headline, diff_page_files);
	put_members(out, "{",
		    json_pack("{ss ss sb sb so so so}", "headline", headline, "context", context,
			      "passed", verdict_result(verdict) == RESULT_PASS, "hasBase",
			      comparison_has_base(verdict->comparison), "errors",
			      strings_json(verdict->errors, 0), "warnings",
			      strings_json(verdict->warnings, 0), "measures",
			      measures_json(verdict)));
	fputs(",\"items\":[", out);
	g_autoptr(GArray) items = items_of(verdict);
	for (guint i = 0; i < items->len; i++)
		put_json(out, separator(i), item_json(&g_array_index(items, struct item, i)));
	fputs("],\"nodes\":[", out);
	if (verdict->subjects->len)
		put_tree(verdict, out);
	fputs("]}", out);
	page_end(out);
}
