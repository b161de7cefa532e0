#include <criterion/criterion.h>
#include <math.h>
#include <unistd.h>

#include "profile/json_stream.h"
#include "profile/json_tree.h"

#define FIGURES 20000

/* Both ends have a quick way with plain decimals, which must agree with the C library's. */
Test(json_numbers, figures_come_back_as_they_were_rounded)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(5);
	g_autofree double *figures = g_new(double, FIGURES);
	g_autofree char *path = NULL;
	FILE *out = fdopen(g_file_open_tmp(NULL, &path, NULL), "w");
	for (int i = 0; i < FIGURES; i++) {
		double digits = floor(pow(10, g_rand_double_range(random, -1, 12)));
		figures[i] = digits / pow(10, g_rand_int_range(random, 0, 9));
		put_figure(out, i ? "," : "[", figures[i]);
	}
	fputc(']', out);
	fclose(out);

	struct tree tree;
	cr_assert(tree_parse(&tree, path, NULL));
	json_auto_t *reference = json_load_file(path, 0, NULL);
	unlink(path);
	cr_assert_eq(node_count(&tree.root), FIGURES);
	for (int i = 0; i < FIGURES; i++) {
		double number = node_at(&tree.root, i)->number;
		cr_assert_eq(number, json_number_value(json_array_get(reference, i)));
		cr_assert_float_eq(number, figures[i], 0.51e-6 + 1e-14 * figures[i]);
	}
	tree_clear(&tree);
}
