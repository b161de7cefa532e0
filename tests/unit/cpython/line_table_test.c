#include <criterion/criterion.h>

#include "cpython/line_table.h"
#include "shared.h"
#include "support.h"

static unsigned check_table(const char *python, char **words)
{
	gsize size = 0;
	g_autofree guchar *bytes = g_base64_decode(words[2], &size);
	struct line_table *table = line_table_create((int)strtol(words[0], NULL, 10), bytes, size,
						     (uint32_t)strtoul(words[1], NULL, 10));
	unsigned checked = 0;
	for (char **pair = words + 3; *pair; pair++, checked++) {
		char *colon = NULL;
		uint32_t line = line_table_find(table, (uint32_t)strtoul(*pair, &colon, 10));
		if (line != strtoul(colon + 1, NULL, 10))
			cr_assert_fail("%s: code at line %s says %s, we say %u", python, words[1],
				       *pair, line);
	}
	line_table_destroy(table);
	return checked;
}

Test(line_table, agrees_with_every_interpreter)
{
	g_auto(GStrv) pythons = test_interpreters();
	for (char **python = pythons; *python; python++) {
		struct script script = script_start(*python, "dump_line_tables.py");
		unsigned checked = 0;
		for (char **words = NULL; (words = script_read(&script)); g_strfreev(words))
			checked += check_table(*python, words);
		script_finish(&script);
		cr_expect_gt(checked, 10000, "%s", *python);
	}
}

Test(line_table, an_instruction_with_no_line_takes_the_one_before)
{
	const uint8_t ranges[] = { 2, 4, 2, 0x80, 2, 1 };
	const uint8_t locations[] = { 0x80 | 13 << 3, 8, 0x80 | 15 << 3, 0x80 | 11 << 3, 0, 0 };
	struct line_table *tables[] = { line_table_create(10, ranges, sizeof(ranges), 10),
					line_table_create(11, locations, sizeof(locations), 10) };
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
		cr_expect_eq(line_table_find(tables[i], 1), 14);
		cr_expect_eq(line_table_find(tables[i], 2), 15);
		cr_expect_eq(line_table_find(tables[i], FRAME_NOT_STARTED), 10);
		line_table_destroy(tables[i]);
	}
}

Test(line_table, junk_gives_no_impossible_line)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (int round = 0; round < 3000; round++) {
		size_t size = (size_t)g_rand_int_range(random, 0, 64);
		g_autofree uint8_t *bytes = g_malloc(size);
		for (size_t i = 0; i < size; i++)
			bytes[i] = (uint8_t)g_rand_int(random);
		struct line_table *table = line_table_create(8 + round % 4, bytes, size, 5);
		cr_assert_leq(line_table_find(table, g_rand_int_range(random, 0, 200)), INT32_MAX);
		line_table_destroy(table);
	}
}
