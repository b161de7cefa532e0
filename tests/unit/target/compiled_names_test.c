#include "target/elf/compiled_names.h"

#include <criterion/criterion.h>

static void expect_names(const char *const (*pairs)[2], size_t count)
{
	for (size_t i = 0; i < count; i++) {
		g_autofree char *name = compiled_name(pairs[i][0]);
		cr_expect(g_strcmp0(name, pairs[i][1]) == 0, "%s gave %s", pairs[i][0],
			  name ? name : "nothing");
	}
}

Test(compiled_names, mypyc)
{
	static const char *const pairs[][2] = {
		{ "CPyDef_mypy___main___main", "mypy.main.main" },
		{ "CPyPy_types___TypeStrVisitor_____init__", "types.TypeStrVisitor.__init__" },
		{ "CPyDef_prepare____has_defaults.cold", "prepare._has_defaults" },
		{ "CPyDef_types___NoneType___read__Type_glue", "types.NoneType.read" },
		{ "CPyDef_subexpr_____top_level__", "subexpr.<module>" },
		{ "CPyDef___top_level__", "<module>" },
		{ "CPyDef_a___3_b", "a___b" },
		{ "CPyDef_walk_gen_____mypyc_generator_helper__", "walk" },
		{ "CPyDef_nodes_____mypyc__FuncBase_setup", NULL },
		{ "CPyBytes_GetItem", NULL },
		{ "CPyDef_", NULL },
	};
	expect_names(pairs, G_N_ELEMENTS(pairs));
}

Test(compiled_names, cython)
{
	static const char *const pairs[][2] = {
		{ "__pyx_f_6uvloop_4loop_6UVPoll__close", "uvloop.loop.UVPoll._close" },
		{ "__pyx_pw_6uvloop_4loop_4Loop_19call_at", "uvloop.loop.Loop.call_at" },
		{ "__pyx_pf_4loss_7Tweedie_16gradient._omp_fn.1", "loss.Tweedie.gradient" },
		{ "__pyx_pf_4loss_first", "loss.first" },
		/* Its counter could be the length of "_py". */
		{ "__pyx_fuse_0_1__pyx_pw_5utils_3_py_sort", "utils._py_sort" },
		{ "__pyx_tp_dealloc_6uvloop_4loop_Loop", NULL },
		{ "__pyx_fuse_0", NULL },
		{ "__pyx_f_18446744073709551615x_y", NULL },
		{ "__pyx_f_4loop", NULL },
	};
	expect_names(pairs, G_N_ELEMENTS(pairs));
}
