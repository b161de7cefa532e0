#include "record/push/outbox.h"

#include <inttypes.h>

#define NS_PER_US 1000
/* How long a courier has to let go of what is under way. */
#define CANCEL_NS (500 * NS_PER_MS)
/* A trouble that lasts, or keeps coming back, is mentioned this seldom. */
#define REMINDER_NS (600 * NS_PER_SEC)

enum trouble {
	TROUBLE_DELAY,
	TROUBLE_LOSS,
	TROUBLE_OVERFLOW,
	TROUBLE_REMARK,
	TROUBLES
};

struct request {
	GBytes *body;
	int64_t queued_ns;
	bool was_tried;
	bool is_last_try; /* if the back end is out of reach */
};

struct outbox {
	char *name;
	struct courier courier;
	struct outbox_limits limits;
	GThread *thread;

	GMutex lock; /* for all below */
	GCond changed;
	GQueue waiting, under_way; /* struct request, oldest first */
	unsigned at_once;
	struct delivery_counts counts;
	int64_t pause_ns;
	int64_t next_try_ns, asked_until_ns; /* by our own choice, and by the back end's */
	bool closed, hurries, is_out_of_reach, thread_ended, said_delay;
	int64_t quiet_until_ns[TROUBLES];
};

static void wait_until(struct outbox *outbox, int64_t until_ns)
{
	g_cond_wait_until(&outbox->changed, &outbox->lock, until_ns / NS_PER_US + 1);
}

static bool is_news(struct outbox *outbox, enum trouble trouble)
{
	if (now_ns() < outbox->quiet_until_ns[trouble])
		return false;
	outbox->quiet_until_ns[trouble] = now_ns() + REMINDER_NS;
	return true;
}

static void settle(struct outbox *outbox, struct request *request, bool was_sent)
{
	struct delivery_counts *counts = &outbox->counts;
	size_t bytes = g_bytes_get_size(request->body);
	counts->queued--;
	counts->queued_bytes -= bytes;
	counts->sent += was_sent;
	counts->sent_bytes += was_sent ? bytes : 0;
	counts->dropped += !was_sent;
	g_bytes_unref(request->body);
	g_free(request);
}

static void drop_past_limits(struct outbox *outbox)
{
	for (struct request *oldest = NULL; (oldest = g_queue_peek_head(&outbox->waiting));) {
		bool is_full = outbox->counts.queued_bytes > outbox->limits.bytes;
		if (!is_full && now_ns() - oldest->queued_ns <= outbox->limits.age_ns)
			break;
		settle(outbox, g_queue_pop_head(&outbox->waiting), false);
		if (is_news(outbox, TROUBLE_OVERFLOW))
			say("dropping the oldest profiles for %s: %s (%" PRIu64 " dropped so far)",
			    outbox->name, is_full ? "the queue is full" : "they waited too long",
			    outbox->counts.dropped);
	}
}

/* The jitter keeps a fleet from coming back all at once. */
static void slow_down(struct outbox *outbox, const struct attempt *attempt)
{
	const struct outbox_limits *limits = &outbox->limits;
	outbox->at_once = 1;
	outbox->asked_until_ns =
		MAX(outbox->asked_until_ns, now_ns() + MIN(attempt->wait_ns, limits->age_ns));
	if (now_ns() < outbox->next_try_ns)
		return; /* those that fail together count once */
	outbox->pause_ns =
		CLAMP(2 * outbox->pause_ns, limits->first_pause_ns, limits->longest_pause_ns);
	outbox->next_try_ns =
		now_ns() + (int64_t)((double)outbox->pause_ns * g_random_double_range(0.5, 1));
}

static bool is_worth_repeating(const struct attempt *attempt)
{
	return attempt->delivery == DELIVERY_UNREACHABLE || attempt->delivery == DELIVERY_POSTPONED;
}

static void tell_of(struct outbox *outbox, const struct attempt *attempt)
{
	if (attempt->delivery == DELIVERY_DONE) {
		if (outbox->said_delay)
			say("%s takes profiles again", outbox->name);
		outbox->said_delay = false;
		if (attempt->problem && is_news(outbox, TROUBLE_REMARK))
			say("%s remarks: %s", outbox->name, attempt->problem);
	} else if (is_worth_repeating(attempt)) {
		if (!is_news(outbox, TROUBLE_DELAY))
			return;
		say("cannot send to %s: %s%s", outbox->name, attempt->problem,
		    outbox->hurries ? "" : "; keeping the profiles, to try again");
		outbox->said_delay = true;
	} else if (is_news(outbox, TROUBLE_LOSS)) {
		say("%s %s: %s", outbox->name,
		    attempt->delivery == DELIVERY_REFUSED
			    ? "refused a profile"
			    : "did not confirm a profile, which is not sent twice",
		    attempt->problem);
	}
}

static int compare_oldest_first(const void *a, const void *b, void *unused)
{
	return COMPARE(((const struct request *)a)->queued_ns,
		       ((const struct request *)b)->queued_ns);
}

static void take_result(struct outbox *outbox, const GBytes *body, const struct attempt *attempt)
{
	GList *link = outbox->under_way.head;
	while (((struct request *)link->data)->body != body)
		link = link->next;
	struct request *request = link->data;
	g_queue_delete_link(&outbox->under_way, link);

	enum delivery delivery = attempt->delivery;
	outbox->is_out_of_reach |= request->is_last_try && delivery == DELIVERY_UNREACHABLE;
	if (delivery == DELIVERY_DONE || delivery == DELIVERY_REFUSED) {
		outbox->pause_ns = 0;
		outbox->at_once = MIN(outbox->at_once + 1, outbox->limits.at_once);
	} else {
		slow_down(outbox, attempt);
	}
	if (outbox->hurries && !request->is_last_try)
		outbox->next_try_ns = outbox->pause_ns = 0;
	if (is_worth_repeating(attempt))
		g_queue_insert_sorted(&outbox->waiting, request, compare_oldest_first, NULL);
	else
		settle(outbox, request, delivery == DELIVERY_DONE);
	tell_of(outbox, attempt);
}

/* These two leave the lock while the courier works. */
static void start_oldest(struct outbox *outbox)
{
	struct request *request = g_queue_pop_head(&outbox->waiting);
	g_queue_push_tail(&outbox->under_way, request);
	outbox->counts.retried += request->was_tried;
	request->was_tried = true;
	request->is_last_try = outbox->hurries;
	g_mutex_unlock(&outbox->lock);
	outbox->courier.start(outbox->courier.context, request->body);
	g_mutex_lock(&outbox->lock);
}

static void collect(struct outbox *outbox)
{
	struct attempt attempt = { 0 };
	g_mutex_unlock(&outbox->lock);
	const GBytes *body = outbox->courier.collect(outbox->courier.context, &attempt);
	g_mutex_lock(&outbox->lock);
	if (body)
		take_result(outbox, body, &attempt);
	g_free(attempt.problem);
}

static void *deliver_all(void *context)
{
	struct outbox *outbox = context;
	g_mutex_lock(&outbox->lock);
	while (!outbox->closed) {
		drop_past_limits(outbox);
		g_cond_broadcast(&outbox->changed);
		int64_t due_ns = MAX(outbox->next_try_ns, outbox->asked_until_ns);
		bool has_more = outbox->waiting.length && !outbox->is_out_of_reach;
		if (has_more && now_ns() >= due_ns && outbox->under_way.length < outbox->at_once)
			start_oldest(outbox);
		else if (outbox->under_way.length)
			collect(outbox);
		else if (has_more)
			wait_until(outbox, due_ns);
		else
			g_cond_wait(&outbox->changed, &outbox->lock);
	}
	g_mutex_unlock(&outbox->lock);
	outbox->courier.destroy(outbox->courier.context);
	g_mutex_lock(&outbox->lock);
	while (outbox->under_way.length)
		g_queue_push_head(&outbox->waiting, g_queue_pop_tail(&outbox->under_way));
	outbox->thread_ended = true;
	g_cond_broadcast(&outbox->changed);
	g_mutex_unlock(&outbox->lock);
	return NULL;
}

struct outbox *outbox_create(const char *name, struct courier courier, struct outbox_limits limits)
{
	struct outbox *outbox = g_new0(struct outbox, 1);
	outbox->name = g_strdup(name);
	outbox->courier = courier;
	outbox->limits = limits;
	outbox->at_once = 1;
	g_mutex_init(&outbox->lock);
	g_cond_init(&outbox->changed);
	return outbox;
}

void outbox_add(struct outbox *outbox, GBytes *body)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outbox->lock);
	struct request request = { .body = g_bytes_ref(body), .queued_ns = now_ns() };
	g_queue_push_tail(&outbox->waiting, g_memdup2(&request, sizeof(request)));
	outbox->counts.queued++;
	outbox->counts.queued_bytes += g_bytes_get_size(body);
	drop_past_limits(outbox);
	if (!outbox->thread)
		outbox->thread = g_thread_new("outbox", deliver_all, outbox);
	g_cond_broadcast(&outbox->changed);
}

void outbox_count(struct outbox *outbox, struct delivery_counts *counts)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outbox->lock);
	counts->sent += outbox->counts.sent;
	counts->sent_bytes += outbox->counts.sent_bytes;
	counts->queued += outbox->counts.queued;
	counts->queued_bytes += outbox->counts.queued_bytes;
	counts->retried += outbox->counts.retried;
	counts->dropped += outbox->counts.dropped;
}

void outbox_hurry(struct outbox *outbox)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outbox->lock);
	outbox->hurries = true;
	outbox->next_try_ns = outbox->pause_ns = 0;
	g_cond_broadcast(&outbox->changed);
}

static bool is_done(const struct outbox *outbox)
{
	return !outbox->counts.queued || (outbox->is_out_of_reach && !outbox->under_way.length);
}

bool outbox_await(struct outbox *outbox, int64_t until_ns)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outbox->lock);
	while (!is_done(outbox) && now_ns() < until_ns)
		wait_until(outbox, until_ns);
	return is_done(outbox);
}

void outbox_close(struct outbox *outbox)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outbox->lock);
	if (outbox->closed || !outbox->thread)
		return;
	outbox->closed = true;
	g_cond_broadcast(&outbox->changed);
	for (int64_t until_ns = now_ns() + CANCEL_NS; !outbox->thread_ended && now_ns() < until_ns;)
		wait_until(outbox, until_ns);
	const struct delivery_counts *counts = &outbox->counts;
	bool was_late = counts->queued && !outbox->is_out_of_reach;
	g_autofree char *late =
		g_strdup_printf(", %" PRIu64 " for lack of time at the end", counts->queued);
	while (outbox->waiting.length)
		settle(outbox, g_queue_pop_head(&outbox->waiting), false);
	say("sent %" PRIu64 " request%s to %s (%.0f KB, %" PRIu64 " retried, %" PRIu64
	    " dropped%s)",
	    counts->sent, counts->sent == 1 ? "" : "s", outbox->name,
	    (double)counts->sent_bytes / 1024, counts->retried, counts->dropped + counts->queued,
	    was_late ? late : "");
}

void outbox_destroy(struct outbox *outbox)
{
	if (!outbox)
		return;
	outbox_close(outbox);
	g_mutex_lock(&outbox->lock);
	bool is_stuck = outbox->thread && !outbox->thread_ended;
	g_mutex_unlock(&outbox->lock);
	if (is_stuck)
		return;
	if (outbox->thread)
		g_thread_join(outbox->thread);
	else
		outbox->courier.destroy(outbox->courier.context);
	while (outbox->waiting.length)
		settle(outbox, g_queue_pop_head(&outbox->waiting), false);
	g_mutex_clear(&outbox->lock);
	g_cond_clear(&outbox->changed);
	g_free(outbox->name);
	g_free(outbox);
}
