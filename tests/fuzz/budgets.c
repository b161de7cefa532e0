/* A budget file, and the patterns in it. */
#include "fuzz.h"
#include "gate/policy_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct policy *policy = policy_create();
	g_autoptr(GError) error = NULL;
	g_assert_true(policy_add_text(policy, "input", (const char *)data, size, &error) == !error);
	struct code_name code = { .path = "/srv/tests/app.py",
				  .function = "Job.parse.<locals>.step" };
	policy_ignores(policy, code);
	for (int measure = 0; measure < MEASURES; measure++)
		g_assert_true(policy_setting(policy, RULE_THRESHOLD, measure, code) >= 0 &&
			      policy_setting(policy, RULE_FLOOR, measure, code) >= 0);
	policy_destroy(policy);
	return 0;
}
