#include <criterion/criterion.h>

#include "record/push/outbox.h"

#define HOUR_NS (3600 * NS_PER_SEC)
#define PATIENCE_NS (60 * NS_PER_SEC)

/* A back end that answers when the test tells it what. Each body is one letter. */
static struct {
	GAsyncQueue *started, *answers;
	GQueue under_way;
} post;

static void start(void *context, GBytes *body)
{
	g_queue_push_tail(&post.under_way, body);
	g_async_queue_push(post.started, GINT_TO_POINTER(*(char *)g_bytes_get_data(body, NULL)));
}

static GBytes *collect(void *context, struct attempt *attempt)
{
	g_autofree struct attempt *answer = g_async_queue_timeout_pop(post.answers, 1000);
	if (!answer)
		return NULL;
	*attempt = *answer;
	return g_queue_pop_head(&post.under_way);
}

static void destroy(void *context)
{
	g_queue_clear(&post.under_way);
}

static struct outbox *create(struct outbox_limits limits)
{
	post.started = g_async_queue_new();
	post.answers = g_async_queue_new();
	limits.bytes = limits.bytes ? limits.bytes : SIZE_MAX;
	limits.age_ns = limits.age_ns ? limits.age_ns : HOUR_NS;
	limits.longest_pause_ns = limits.first_pause_ns;
	limits.at_once = MAX(limits.at_once, 1);
	return outbox_create("the back end", (struct courier){ start, collect, destroy, NULL },
			     limits);
}

static void add(struct outbox *outbox, const char *letters)
{
	for (; *letters; letters++) {
		g_autoptr(GBytes) body = g_bytes_new(letters, 1);
		outbox_add(outbox, body);
	}
}

static void expect_started(const char *letters)
{
	for (; *letters; letters++) {
		int got = GPOINTER_TO_INT(
			g_async_queue_timeout_pop(post.started, PATIENCE_NS / 1000));
		cr_assert_eq(got, *letters, "%c came in place of %c", got, *letters);
	}
}

static void answer_and_ask_to_wait(enum delivery delivery, int64_t wait_ns)
{
	struct attempt attempt = { delivery, wait_ns,
				   delivery == DELIVERY_DONE ? NULL : g_strdup("trouble") };
	g_async_queue_push(post.answers, g_memdup2(&attempt, sizeof(attempt)));
}

static void answer(enum delivery delivery)
{
	answer_and_ask_to_wait(delivery, 0);
}

static void expect_end(struct outbox *outbox, uint64_t sent, uint64_t retried, uint64_t dropped)
{
	outbox_close(outbox);
	struct delivery_counts counts = { 0 };
	outbox_count(outbox, &counts);
	cr_expect_eq(counts.sent, sent);
	cr_expect_eq(counts.sent_bytes, sent);
	cr_expect_eq(counts.retried, retried);
	/* On a starved machine the thread may not have let go of its last request yet. */
	cr_expect_eq(counts.dropped + counts.queued, dropped);
	cr_expect_eq(counts.queued_bytes, counts.queued);
	cr_expect_eq(g_async_queue_length(post.started), 0);
	outbox_destroy(outbox);
}

static void await(struct outbox *outbox)
{
	cr_assert(outbox_await(outbox, now_ns() + PATIENCE_NS));
}

Test(outbox, only_what_cannot_have_been_counted_is_repeated)
{
	struct outbox *outbox = create((struct outbox_limits){ 0 });
	add(outbox, "abcd");
	const enum delivery answers[] = {
		DELIVERY_UNREACHABLE, DELIVERY_POSTPONED,   DELIVERY_DONE,
		DELIVERY_REFUSED,     DELIVERY_UNCONFIRMED, DELIVERY_DONE
	};
	for (size_t i = 0; i < G_N_ELEMENTS(answers); i++)
		answer(answers[i]);
	expect_started("aaabcd");
	await(outbox);
	expect_end(outbox, 2, 2, 2);
}

Test(outbox, a_full_queue_loses_its_oldest_but_not_the_one_under_way)
{
	struct outbox *outbox = create((struct outbox_limits){ .bytes = 3 });
	add(outbox, "a");
	expect_started("a");
	add(outbox, "bcde");
	for (int i = 0; i < 3; i++)
		answer(DELIVERY_DONE);
	expect_started("de");
	await(outbox);
	expect_end(outbox, 3, 0, 2);
}

Test(outbox, what_has_waited_too_long_is_dropped)
{
	struct outbox *outbox = create((struct outbox_limits){ .age_ns = NS_PER_MS });
	add(outbox, "a");
	g_usleep(2000);
	answer_and_ask_to_wait(DELIVERY_POSTPONED, HOUR_NS);
	await(outbox);
	g_async_queue_try_pop(post.started);
	expect_end(outbox, 0, 0, 1);
}

Test(outbox, more_go_at_once_after_successes_and_one_after_a_failure)
{
	struct outbox *outbox = create((struct outbox_limits){ .at_once = 2 });
	add(outbox, "abcde");
	expect_started("a");
	answer(DELIVERY_DONE);
	expect_started("bc");
	answer(DELIVERY_DONE);
	expect_started("d");
	answer(DELIVERY_POSTPONED);
	answer(DELIVERY_POSTPONED);
	expect_started("c");
	answer(DELIVERY_DONE);
	expect_started("de");
	answer(DELIVERY_DONE);
	answer(DELIVERY_DONE);
	await(outbox);
	expect_end(outbox, 5, 2, 0);
}

Test(outbox, the_end_cuts_our_own_pause_short_for_one_last_try)
{
	struct outbox *outbox = create((struct outbox_limits){ .first_pause_ns = HOUR_NS });
	add(outbox, "ab");
	expect_started("a");
	answer(DELIVERY_UNREACHABLE);
	cr_expect_not(outbox_await(outbox, now_ns() + 20 * NS_PER_MS));
	outbox_hurry(outbox);
	expect_started("a");
	answer(DELIVERY_UNREACHABLE);
	await(outbox);
	expect_end(outbox, 0, 1, 2);
}

Test(outbox, but_not_a_pause_that_the_back_end_asked_for)
{
	struct outbox *outbox = create((struct outbox_limits){ 0 });
	add(outbox, "a");
	expect_started("a");
	answer_and_ask_to_wait(DELIVERY_POSTPONED, HOUR_NS);
	outbox_hurry(outbox);
	cr_expect_not(outbox_await(outbox, now_ns() + 50 * NS_PER_MS));
	expect_end(outbox, 0, 0, 1);
}

Test(outbox, closing_abandons_what_is_under_way)
{
	struct outbox *outbox = create((struct outbox_limits){ 0 });
	add(outbox, "ab");
	expect_started("a");
	expect_end(outbox, 0, 0, 2);
}
