#include <criterion/criterion.h>
#include <math.h>
#include <unistd.h>

#include "profile/json/input.h"
#include "profile/json/stream.h"

/* Enough to cross the reader's window several times. */
#define FIGURES 200000

/* The writer has a quick way with plain decimals, which must agree with the C library's. */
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

	struct input *input = input_open(path);
	json_auto_t *reference = json_load_file(path, 0, NULL);
	unlink(path);
	cr_assert(input_enter_array(input));
	for (int i = 0; i < FIGURES; i++) {
		cr_assert(input_next_element(input));
		json_auto_t *value = input_value(input);
		double number = json_number_value(value);
		cr_assert_eq(number, json_number_value(json_array_get(reference, i)));
		cr_assert_float_eq(number, figures[i], 0.51e-6 + 1e-14 * figures[i]);
	}
	cr_assert_not(input_next_element(input));
	cr_assert(input_close(input, NULL));
}

Test(json_strings, any_text_comes_back_and_cannot_end_a_script)
{
	g_autoptr(GString) text = g_string_new(NULL);
	for (gunichar character = 1; character < 0x3000; character++)
		g_string_append_unichar(text, character);
	g_autofree char *written = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&written, &size);
	put_string(out, "", text->str);
	fclose(out);

	json_auto_t *value = json_loads(written, JSON_DECODE_ANY, NULL);
	cr_assert_str_eq(json_string_value(value), text->str);
	cr_assert_null(strchr(written, '<'));
}
