/* Text on its way in from the target and out to the terminal. */
#include <criterion/criterion.h>

#include "cpython/code_table.h"
#include "recording/source_text.h"
#include "report/terminal.h"
#include "target/proc.h"

static void expect_text(char *found, const char *expected)
{
	cr_expect_str_eq(found, expected, "\"%s\" is not \"%s\"", found, expected);
	g_free(found);
}

Test(text, control_characters_become_visible)
{
	expect_text(printable("a\033[2J\n\xc2\x9b\xff é"), "a␛[2J␊�� é");
}

Test(text, python_strings_of_each_width)
{
	const uint16_t with_escaped_byte[] = { 0x8a08, 0xdce9 };
	const uint32_t astral[] = { 0x20bb7, 0x110000, 0 };
	expect_text(decode_python_string((const uint8_t *)"\xe9", 1, 1), "é");
	expect_text(decode_python_string((const uint8_t *)with_escaped_byte, 4, 2), "計\xe9");
	expect_text(decode_python_string((const uint8_t *)astral, 12, 4), "𠮷��");
	expect_text(decode_python_string((const uint8_t *)"abc", 3, 3), "");
}

Test(text, source_is_split_as_python_splits_it)
{
	g_autoptr(GString) bytes = g_string_new("\xef\xbb\xbf"
						"a\r\nb\rc\fd\n\ne");
	g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
	source_text_split(bytes, lines);
	g_ptr_array_add(lines, NULL);
	expect_text(g_strjoinv("|", (char **)lines->pdata), "a\n|b\n|c\fd\n|\n|e\n");
}

Test(text, figures_keep_their_width_at_the_edges_of_units)
{
	expect_text(format_size(0.5), "512K");
	expect_text(format_size(9.996), "10.0M");
	expect_text(format_size(999.6), "0.98G");
	expect_text(format_seconds(0.0996), "0.10s");
	expect_text(format_seconds(99.96), "100s");
	expect_text(format_seconds(72000), "20.0h");
}

Test(text, maps_with_odd_paths_and_junk)
{
	g_autoptr(GArray) mappings =
		mappings_parse("1000-2000 r--p 0 08:01 5 /data\n"
			       "2000-3000 r-xp 00001000 08:01 77    /a b (deleted)\n"
			       "junk\n4000-\n");
	cr_assert_eq(mappings->len, 1);
	const struct mapping *code = &g_array_index(mappings, struct mapping, 0);
	cr_expect(code->span.start == 0x2000 && code->file_offset == 0x1000 && code->inode == 77);
	cr_expect_str_eq(code->path, "/a b (deleted)");
}
