#include "profile/json/incidents.h"

#include "profile/json/stream.h"

static json_t *stall_json(const struct stall *stall)
{
	const struct stall_sums *sums = &stall->sums;
	json_t *object = json_pack(
		"{ss sI ss sI so so ss}", "file", stall->file, "line", (json_int_t)stall->line,
		"function", stall->function, "count", (json_int_t)sums->count, "total_sec",
		figure_json(sums->total_sec), "longest_sec", figure_json(sums->longest_sec),
		"cause", stall_cause_words[stall_main_cause(sums)].name);
	for (int cause = 0; cause < STALL_CAUSES; cause++)
		set_figure(object, stall_cause_words[cause].field, sums->seconds[cause]);
	return object;
}

json_t *termination_json(struct termination termination)
{
	if (termination.kind == NOT_TERMINATED)
		return NULL;
	bool signalled = termination.kind >= TERMINATED_BY_SIGNAL;
	g_autofree char *name = signalled ? termination_signal_name(termination) : NULL;
	g_autofree char *phrase = termination_phrase(termination);
	return json_pack(
		"{so? so? ss* sb so* ss}", "status",
		termination.kind == TERMINATED_BY_EXIT ? json_integer(termination.number) : NULL,
		"signal", signalled ? json_integer(termination.number) : NULL, "signal_name", name,
		"oom_killed", termination.kind >= TERMINATED_LIKELY_BY_OOM, "oom_inferred",
		termination.kind == TERMINATED_LIKELY_BY_OOM ? json_true() : NULL, "text", phrase);
}

void write_incidents(const struct profile *profile, FILE *out)
{
	for (guint i = 0; i < profile->stalls->len; i++) {
		const struct stall *stall = &g_array_index(profile->stalls, struct stall, i);
		put_members(out, i ? ",\n{" : ",\n\"stalls\":[\n{", stall_json(stall));
		put_indexes(out, ",\"frames\":", stall->frames);
		fputs(i + 1 < profile->stalls->len ? "}" : "}]", out);
	}
	if (profile->termination.kind != NOT_TERMINATED)
		put_json(out, ",\n\"ending\":", termination_json(profile->termination));
}

void take_stall(struct reader *reader, json_t *object)
{
	struct stall stall = {
		.file = field_string(reader, object, "file"),
		.function = field_string(reader, object, "function"),
		.line = field_index(reader, object, "line"),
		.sums = { .count = field_index(reader, object, "count"),
			  .total_sec = field_number(reader, object, "total_sec"),
			  .longest_sec = field_number(reader, object, "longest_sec") },
		.frames = field_frames(reader, object),
	};
	for (int cause = 0; cause < STALL_CAUSES; cause++)
		stall.sums.seconds[cause] =
			field_number(reader, object, stall_cause_words[cause].field);
	g_array_append_val(reader->profile->stalls, stall);
}

static bool has_value(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);
	return value && !json_is_null(value);
}

struct termination field_termination(struct reader *reader, const json_t *owner)
{
	if (!has_value(owner, "ending"))
		return (struct termination){ NOT_TERMINATED, 0 };
	const json_t *object = field_of_type(reader, owner, "ending", JSON_OBJECT);
	bool signalled = has_value(object, "signal");
	if (!signalled && !has_value(object, "status"))
		return (struct termination){ TERMINATED_UNSEEN, 0 };
	const char *key = signalled ? "signal" : "status";
	struct termination termination = { signalled ? TERMINATED_BY_SIGNAL : TERMINATED_BY_EXIT,
					   field_index(reader, object, key) };
	reader_require(reader, termination.number <= (signalled ? MAX_SIGNAL : MAX_EXIT_STATUS),
		       key);
	if (signalled && field_flag(object, "oom_killed"))
		termination.kind = field_flag(object, "oom_inferred") ? TERMINATED_LIKELY_BY_OOM
								      : TERMINATED_BY_OOM;
	return termination;
}
