#include <criterion/criterion.h>

#include "agent/health.h"

#define NOW_NS (10000 * NS_PER_SEC)

Test(health, only_being_stuck_is_trouble)
{
	struct health health = { .taken_ns = NOW_NS - NS_PER_SEC,
				 .writer.busy_since_ns = NOW_NS - 100 * NS_PER_SEC,
				 .delivery = { .queued = 1000, .dropped = 1000 } };
	cr_expect_null(health_trouble(&health, NOW_NS));
	cr_expect_not_null(strstr(health_trouble(&health, NOW_NS + 100 * NS_PER_SEC), "capture"));

	health.writer.busy_since_ns = NOW_NS - 1000 * NS_PER_SEC;
	cr_expect_not_null(strstr(health_trouble(&health, NOW_NS), "output"));
	g_autofree char *metrics = health_metrics(&health, NOW_NS);
	cr_expect_not_null(strstr(metrics, "\nscalene_agent_healthy 0\n"));
}
