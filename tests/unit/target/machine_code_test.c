#include <criterion/criterion.h>

#include "target/elf/machine_code.h"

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

static GString *from_hex(const char *hex)
{
	GString *code = g_string_new(NULL);
	for (; *hex; hex += 2 + (hex[2] == ' '))
		g_string_append_c(code, (char)(g_ascii_xdigit_value(hex[0]) << 4 |
					       g_ascii_xdigit_value(hex[1])));
	return code;
}

static struct copy_sites copy_sites_in(const char *hex)
{
	g_autoptr(GString) code = from_hex(hex);
	return sites_for_large_copies(&(struct code_reader){ read_code, read_tunable, code },
				      ENTRY);
}

/* Returns the offset of the site chosen in code given in hex. With `min_bytes`, it is a memcpy. */
static uint64_t site_in(const char *hex, uint64_t *min_bytes)
{
	if (min_bytes) {
		struct copy_sites found = copy_sites_in(hex);
		cr_expect_eq(found.count, 1);
		*min_bytes = found.min_bytes;
		return found.sites[0].address - ENTRY;
	}
	g_autoptr(GString) code = from_hex(hex);
	struct code_reader reader = { read_code, read_tunable, code };
	return site_near_entry(&reader, ENTRY).address - ENTRY;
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

/* cmp rdx,16M; ja huge; cmp rdx,512; ja large; ret; large: cmp rcx,rdx; jb; ret; huge: the same */
#define HUGE_SIZES_FIRST "4881fa00000001 7710 4881fa00020000 7701 c3 4839d1 7200 c3 4839d1 7200 "

Test(machine_code, both_sides_of_a_huge_threshold_are_probed_past_the_small_copies)
{
	struct copy_sites found = copy_sites_in(HUGE_SIZES_FIRST "c3");
	cr_assert_eq(found.count, 2);
	cr_expect_eq(found.sites[0].address - ENTRY, 22);
	cr_expect_eq(found.sites[1].address - ENTRY, 28);
	cr_expect_eq(found.min_bytes, 2048);
}

Test(machine_code, unless_one_copy_could_meet_both_probes)
{
	uint64_t min_bytes = 0;
	cr_expect_eq(site_in(HUGE_SIZES_FIRST "ebf3", &min_bytes), 7, "jmp large");
	cr_expect_eq(site_in(HUGE_SIZES_FIRST "ffe0", &min_bytes), 7, "jmp rax");
}

Test(machine_code, a_copy_that_is_not_understood_is_probed_at_its_entry)
{
	uint64_t min_bytes = 0;
	cr_expect_eq(site_in("4889f8 48c1ea03 7200", &min_bytes), 0, "the size is shifted");
	cr_expect_eq(site_in("4889f8 4889d1 f3a4 c3", &min_bytes), 0, "rep movsb; ret");
	cr_expect_eq(site_in("ebfe", &min_bytes), 0, "an endless loop");
}

Test(machine_code, comparisons_in_a_loop_are_told_from_the_one_before_it)
{
	/* cmp rbx,0xafff; jbe; loop: cmp rax,0xafff; ja out; jmp loop; out: cmp eax,0xafff; ja; ret
	 */
	g_autoptr(GString) code =
		from_hex("4881fbffaf0000 7600 483dffaf0000 7702 ebf6 3dffaf0000 7700 c3");
	struct code_reader reader = { read_code, read_tunable, code };
	g_autoptr(GArray) found =
		comparisons_with(&reader, (struct span){ ENTRY, ENTRY + code->len }, 0xafff);
	cr_assert_eq(found->len, 2);
	const struct comparison *both = (const struct comparison *)found->data;
	cr_expect(both[0].jump.address == ENTRY + 7 && !both[0].may_repeat);
	cr_expect_str_eq(both[0].register_name, "rbx");
	cr_expect(both[1].jump.address == ENTRY + 15 && both[1].may_repeat);
}

/* Returns the offset of the site, or 0. */
static uint64_t site_after_call_in(const char *hex, unsigned arguments)
{
	g_autoptr(GString) code = from_hex(hex);
	struct code_reader reader = { read_code, read_tunable, code };
	struct probe_site site;
	return site_after_system_call(&reader, (struct span){ ENTRY, ENTRY + code->len }, arguments,
				      &site)
		       ? site.address - ENTRY
		       : 0;
}

Test(machine_code, a_wrapper_is_probed_only_where_its_call_is_still_in_the_registers)
{
	cr_expect_eq(site_after_call_in("0f05 4885c0 7700 c3", 4), 5, "syscall; test; ja; ret");
	cr_expect_eq(site_after_call_in("0f05 31d2 7700 c3", 2), 4, "edx is cleared");
	cr_expect_eq(site_after_call_in("0f05 31d2 7700 c3", 3), 0, "and is an argument");
	cr_expect_eq(site_after_call_in("0f05 31c0 7700 c3", 2), 0, "the result is cleared");
	cr_expect_eq(site_after_call_in("7402 0f05 7700 c3", 2), 0, "a jump goes past the call");
	cr_expect_eq(site_after_call_in("0f05 7700 0f05 c3", 2), 0, "a second call");
	cr_expect_eq(site_after_call_in("0f05 c3", 2), 0, "no branch");
}

#endif
