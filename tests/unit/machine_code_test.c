#include <criterion/criterion.h>

#include "target/machine_code.h"

#ifdef __x86_64__

#define ENTRY 0x1000

static size_t read_code(void *context, uint64_t address, void *to, size_t size)
{
	const GString *code = context;
	if (address < ENTRY || address - ENTRY >= code->len)
		return 0;
	size = MIN(size, code->len - (address - ENTRY));
	memcpy(to, code->str + (address - ENTRY), size);
	return size;
}

static bool read_tunable(void *context, uint64_t address, uint64_t *word)
{
	*word = 4096;
	return true;
}

/* Returns the offset of the site chosen in code given in hex. With `min_bytes`, it is a memcpy. */
static uint64_t site_in(const char *hex, uint64_t *min_bytes)
{
	g_autoptr(GString) code = g_string_new(NULL);
	for (; *hex; hex += 2 + (hex[2] == ' '))
		g_string_append_c(code, (char)(g_ascii_xdigit_value(hex[0]) << 4 |
					       g_ascii_xdigit_value(hex[1])));
	struct code_reader reader = { read_code, read_tunable, code };
	struct probe_site site = min_bytes ? site_for_large_copies(&reader, ENTRY, min_bytes)
					   : site_near_entry(&reader, ENTRY);
	return site.address - ENTRY;
}

Test(machine_code, an_entry_probe_moves_to_an_emulated_instruction)
{
	cr_expect_eq(site_in("4154 55", NULL), 0, "push r12");
	cr_expect_eq(site_in("f30f1efa 4885ff 7410", NULL), 7, "endbr64; test rdi,rdi; je");
}

Test(machine_code, but_never_past_a_change_to_the_arguments_or_stack)
{
	cr_expect_eq(site_in("4883ec18 55", NULL), 0, "sub rsp,24; push");
	cr_expect_eq(site_in("31ff 55", NULL), 0, "xor edi,edi; push");
	cr_expect_eq(site_in("48f7e6 55", NULL), 0, "mul rsi writes rdx; push");
	cr_expect_eq(site_in("4889f8 e800000000 55", NULL), 0, "mov; call; push");
	cr_expect_eq(site_in("4889f8 c3 55", NULL), 0, "mov; ret; push");
	cr_expect_eq(site_in("4889f8 06 55", NULL), 0, "mov; an invalid opcode; push");
}

Test(machine_code, a_copy_probe_follows_the_large_path)
{
	/* cmp rdx,32; jb ret; cmp rdx,[tunable]; ja large; ret; large: cmp rcx,rdx; jb */
	uint64_t min_bytes = 0;
	cr_expect_eq(site_in("4883fa20 7209 483b1500100000 7701 c3 4839d1 7200", &min_bytes), 19);
	cr_expect_eq(min_bytes, 4097);
}

Test(machine_code, a_copy_that_is_not_understood_is_probed_at_its_entry)
{
	uint64_t min_bytes = 0;
	cr_expect_eq(site_in("4889f8 48c1ea03 7200", &min_bytes), 0, "the size is shifted");
	cr_expect_eq(site_in("4889f8 4889d1 f3a4 c3", &min_bytes), 0, "rep movsb; ret");
	cr_expect_eq(site_in("ebfe", &min_bytes), 0, "an endless loop");
}

#endif
