#include <criterion/criterion.h>
#include <glib.h>
#include <math.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "preload/sampling.h"

#define RATE 8000

static uint64_t made_ns = 1;

uint64_t clock_ns(void)
{
	return made_ns;
}

struct estimate {
	double bytes, true_bytes;
	unsigned samples;
};

static void allocate(struct estimate *estimate, size_t size, uint64_t pause_ns)
{
	size_t class = class_of_block(size);
	made_ns += pause_ns;
	estimate->true_bytes += (double)size;
	double scale = sampling_is_due(class, size)
			       ? sampling_decide(class, size, (struct sampling_limits){ RATE, 0 })
			       : 0;
	if (scale == 0)
		return;
	sampling_charge(class, 1);
	estimate->bytes += scale * (double)size;
	estimate->samples++;
}

static void expect_near(struct estimate estimate, double tolerance)
{
	cr_expect_float_eq(estimate.bytes / estimate.true_bytes, 1, tolerance);
}

Test(sampling, every_size_has_a_class_and_classes_are_narrow)
{
	size_t class_start = 4;
	cr_assert_geq(class_of_block(0), OBJECT_CLASSES);
	cr_assert_lt(class_of_object(MAX_SMALL_OBJECT_BYTES), OBJECT_CLASSES);
	for (size_t size = 5; size < EXACT_BYTES; size++) {
		if (class_of_block(size) != class_of_block(size - 1))
			class_start = size;
		if (class_of_block(size) < class_of_block(size - 1) || size > class_start * 3 / 2)
			cr_assert_fail("at %zu bytes", size);
	}
	cr_assert_lt(class_of_block(EXACT_BYTES - 1), SIZE_CLASSES);
}

Test(sampling, it_cannot_lock_on_to_a_loop)
{
	struct estimate lines[4] = { 0 };
	for (int i = 0; i < 4000000; i++)
		allocate(&lines[i % 4], 1024, 100);
	for (int i = 0; i < 4; i++)
		expect_near(lines[i], 0.1);
}

Test(sampling, mixed_sizes_are_unbiased_while_the_pace_changes)
{
	GRand *random = g_rand_new_with_seed(1);
	struct estimate all = { 0 };
	for (int phase = 0; phase < 20; phase++)
		for (int i = 0; i < (phase % 2 ? 100000 : 2000); i++)
			allocate(&all, (size_t)exp2(g_rand_double_range(random, 3, 19)),
				 phase % 2 ? 50 : 200000);
	expect_near(all, 0.03);
	g_rand_free(random);
}

Test(sampling, churn_keeps_to_the_rate_and_spares_other_sizes)
{
	struct estimate churn = { 0 };
	struct estimate rare = { 0 };
	for (int i = 0; i < 10000000; i++) {
		allocate(&churn, 4000, 1000);
		if (i % 500 == 0)
			allocate(&rare, 900, 0);
	}
	cr_expect_lt(churn.samples, 1.2 * RATE * 10);
	expect_near(churn, 0.01);
	expect_near(rare, 0.01);
}

Test(sampling, brief_children_share_one_burst)
{
	enum {
		CHILDREN = 200,
		BLOCKS = 50000 /* in 50 ms */
	};
	struct family {
		struct sampling_debts debts;
		struct estimate estimate;
	} *family = mmap(NULL, sizeof(*family), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			 -1, 0);
	sampling_keep_debts_in(&family->debts);
	for (int child = 0; child < CHILDREN; child++, made_ns += BLOCKS * 1000ULL) {
		pid_t pid = fork();
		if (pid == 0) {
			sampling_restart();
			for (int i = 0; i < BLOCKS; i++)
				allocate(&family->estimate, 4000, 1000);
			_exit(0);
		}
		cr_assert_eq(waitpid(pid, NULL, 0), pid);
	}
	cr_expect_lt(family->estimate.samples, 1.2 * RATE * 10);
	expect_near(family->estimate, 0.01);
}
