/*
 * Each test is a t-test on logarithms. A few runs say little about one row's spread, so a row
 * borrows that of others of its size. And most of a machine's noise slows a whole run, so a
 * function is also held against the unedited functions beside it.
 */
#include "gate/noise.h"

#include <math.h>

#include "gate/amounts.h"
#include "gate/statistics.h"

/* The chance of any false alarm in one measure. CPU time is the one that needs the power. */
#define CPU_ALARM_CHANCE 0.02
#define OTHER_ALARM_CHANCE 0.004

/* Added before a logarithm is taken, so that zero has one. */
#define OFFSET_SAMPLES 2
#define OFFSET_MB 0.25
#define LEAST_SPREAD 0.002
#define ASSUMED_SIZE_SPREAD 0.01
/* Resident memory also depends on where the allocator puts things, and on when it was read. */
#define ASSUMED_RESIDENT_SPREAD 0.05
#define ARENA_MB 1.0
/* A spread that is assumed is treated as known. */
#define ASSUMED_FREEDOM 200
#define ASSUMPTION_WEIGHT 2 /* in references */
#define WILDEST_VARIANCE_FACTOR 4
#define BORROWED_FREEDOM 8
#define SIMILAR_SIZE_FACTOR 3
/* Runs in a row share the machine's mood, and count as this many. */
#define CONSECUTIVE_RUNS 2

#define MAX_REFERENCES 16
#define MIN_REFERENCE_SAMPLES 20
/* A reference that fell this far behind the others has really changed. */
#define REFERENCE_TOLERANCE 0.15
#define REFERENCES_CHANGED_CHANCE 0.01
#define LONE_REFERENCE_CHANGED_CHANCE 0.05
#define MAX_DRIFT_FACTOR 1.6

/* A function that is large enough to test. */
struct row_noise {
	const struct subject *subject;
	double *logs;
	struct shift shift;
	double relative_variance;
	bool is_reference;
};

struct noise {
	const struct comparison *comparison;
	enum measure measure;
	double period_sec, offset;
	GArray *rows; /* struct row_noise, largest first */
	double drift; /* a logarithm */
};

static struct shift shift_in(const struct noise *noise, const double *logs)
{
	return shift_of(logs, noise->comparison->sides[NEW].first, noise->comparison->runs);
}

static double *logs_of(const struct noise *noise, const double *series)
{
	double *logs = g_new0(double, noise->comparison->runs);
	for (unsigned i = 0; i < noise->comparison->runs; i++)
		logs[i] = log(series[i] + noise->offset);
	return logs;
}

static double size_of(struct shift shift)
{
	return MAX(shift.mean[BASE], shift.mean[NEW]);
}

static struct row_noise *row_at(const struct noise *noise, guint index)
{
	return &g_array_index(noise->rows, struct row_noise, index);
}

static int largest_first(const void *left, const void *right)
{
	return COMPARE(size_of(((const struct row_noise *)right)->shift),
		       size_of(((const struct row_noise *)left)->shift));
}

static void add_rows(struct noise *noise, const GPtrArray *peers)
{
	const struct comparison *comparison = noise->comparison;
	for (guint i = 0; i < peers->len; i++) {
		const struct subject *subject = peers->pdata[i];
		double most = MAX(subject_mean(comparison, subject, noise->measure, BASE),
				  subject_mean(comparison, subject, noise->measure, NEW));
		if (!subject->code.function || subject->is_ignored || most <= 0 ||
		    most < policy_setting(comparison->policy, RULE_FLOOR, noise->measure,
					  subject->code))
			continue;
		g_autofree double *series = g_new0(double, comparison->runs);
		series_add(comparison, series, subject, noise->measure, 1);
		struct row_noise row = { .subject = subject, .logs = logs_of(noise, series) };
		row.shift = shift_in(noise, row.logs);
		g_array_append_val(noise->rows, row);
	}
	g_array_sort(noise->rows, largest_first);
}

static GArray *reference_shifts(const struct noise *noise, const struct subject *except)
{
	GArray *shifts = g_array_new(FALSE, FALSE, sizeof(double));
	for (guint i = 0; i < noise->rows->len; i++) {
		double size = shift_size(row_at(noise, i)->shift);
		if (row_at(noise, i)->is_reference && row_at(noise, i)->subject != except)
			g_array_append_val(shifts, size);
	}
	return shifts;
}

/* Of the one or two middle values, the one that is further in this direction. */
static double cautious_median(GArray *values, double direction)
{
	guint middle = (values->len - (direction < 0)) / 2;
	return quantile(values, values->len > 1 ? (double)middle / (values->len - 1) : 0);
}

/* Page faults and system calls have a noise of their own, which other code says nothing about. */
static bool is_mostly_kernel(const struct noise *noise, const struct subject *subject)
{
	for (int side = 0; side < SIDES; side++)
		if (subject_mean(noise->comparison, subject, MEASURE_KERNEL, side) >
		    subject_mean(noise->comparison, subject, MEASURE_CPU, side) / 2)
			return true;
	return false;
}

static void choose_references(struct noise *noise)
{
	unsigned count = 0;
	for (guint i = 0; i < noise->rows->len && count < MAX_REFERENCES; i++) {
		struct row_noise *row = row_at(noise, i);
		row->is_reference = !row->subject->is_edited &&
				    !is_mostly_kernel(noise, row->subject) &&
				    exp(MIN(row->shift.mean[BASE], row->shift.mean[NEW])) >=
					    MIN_REFERENCE_SAMPLES * noise->period_sec;
		count += row->is_reference;
	}
}

/* Returns the mean of the other references' logarithms in each run, or NULL if there are none. */
static double *reference_logs(const struct noise *noise, const struct subject *subject,
			      double direction)
{
	g_autoptr(GArray) shifts = reference_shifts(noise, subject);
	if (!shifts->len)
		return NULL;
	double usual = cautious_median(shifts, direction);
	double *logs = g_new0(double, noise->comparison->runs);
	unsigned count = 0;
	for (guint i = 0; i < noise->rows->len; i++) {
		const struct row_noise *row = row_at(noise, i);
		if (!row->is_reference || row->subject == subject ||
		    direction * (usual - shift_size(row->shift)) > REFERENCE_TOLERANCE)
			continue;
		count++;
		for (unsigned run = 0; run < noise->comparison->runs; run++)
			logs[run] += (row->logs[run] - logs[run]) / count;
	}
	return logs;
}

static struct shift relative_shift(const struct noise *noise, const double *logs,
				   const double *reference)
{
	g_autofree double *rest = g_new0(double, noise->comparison->runs);
	for (unsigned i = 0; i < noise->comparison->runs; i++)
		rest[i] = logs[i] - reference[i];
	return shift_in(noise, rest);
}

static void measure_relative_spreads(struct noise *noise)
{
	for (guint i = 0; i < noise->rows->len; i++) {
		struct row_noise *row = row_at(noise, i);
		g_autofree double *reference = reference_logs(noise, row->subject, 1);
		row->relative_variance =
			(reference ? relative_shift(noise, row->logs, reference) : row->shift)
				.variance;
	}
}

/* Returns the set of new functions that are edited, or run under one that is. */
static GHashTable *touched_functions(const struct comparison *comparison)
{
	GHashTable *touched = g_hash_table_new(NULL, NULL);
	for (bool grew = true; grew;) {
		grew = false;
		for (guint i = 1; i < comparison->subjects->len; i++) {
			const struct subject *subject = comparison->subjects->pdata[i];
			if (!subject->function[NEW])
				continue;
			bool is_touched = subject->is_edited;
			GHashTableIter iterator;
			void *caller = NULL;
			g_hash_table_iter_init(&iterator, subject->function[NEW]->callers);
			while (!is_touched && g_hash_table_iter_next(&iterator, &caller, NULL))
				is_touched = g_hash_table_contains(touched, caller);
			grew |= is_touched &&
				g_hash_table_add(touched, (void *)subject->function[NEW]);
		}
	}
	return touched;
}

/* If sides were recorded apart, and code that no edit can reach moved as one, so did the machine.
 */
static double find_drift(const struct noise *noise)
{
	if (noise->comparison->interleaved || !noise->comparison->same_command)
		return 0;
	g_autoptr(GHashTable) touched = touched_functions(noise->comparison);
	g_autoptr(GArray) shifts = g_array_new(FALSE, FALSE, sizeof(double));
	for (guint i = 0; i < noise->rows->len; i++) {
		const struct row_noise *row = row_at(noise, i);
		double size = shift_size(row->shift);
		if (row->is_reference &&
		    !g_hash_table_contains(touched, row->subject->function[NEW]))
			g_array_append_val(shifts, size);
	}
	if (shifts->len < 2)
		return 0;
	double drift = MAX(cautious_median(shifts, -1), 0) + MIN(cautious_median(shifts, 1), 0);
	return fabs(drift) <= log(MAX_DRIFT_FACTOR) ? drift : 0;
}

static void row_noise_clear(void *row)
{
	g_free(((struct row_noise *)row)->logs);
}

static struct noise *survey(const struct comparison *comparison, const GPtrArray *peers,
			    enum measure measure)
{
	struct noise *noise = g_new(struct noise, 1);
	*noise = (struct noise){ .comparison = comparison,
				 .measure = measure,
				 .period_sec = 1e-6,
				 .rows = g_array_new(FALSE, FALSE, sizeof(struct row_noise)) };
	g_array_set_clear_func(noise->rows, row_noise_clear);
	for (unsigned i = 0; i < comparison->runs; i++) {
		const struct run *run = comparison_run(comparison, i);
		double scale =
			comparison->rate_sec > 0 ? comparison->rate_sec / run->elapsed_sec : 1;
		noise->period_sec = MAX(noise->period_sec, run->period_sec * scale);
	}
	noise->offset = measure_is_time(measure) ? OFFSET_SAMPLES * noise->period_sec : OFFSET_MB;
	add_rows(noise, peers);
	if (measure == MEASURE_CPU) {
		choose_references(noise);
		measure_relative_spreads(noise);
	}
	return noise;
}

struct noise *noise_create(const struct comparison *comparison, const GPtrArray *peers,
			   enum measure measure)
{
	struct noise *noise = survey(comparison, peers, measure);
	if (measure_is_time(measure)) {
		struct noise *cpu = survey(comparison, comparison->subjects, MEASURE_CPU);
		noise->drift = find_drift(cpu);
		noise_destroy(cpu);
	}
	return noise;
}

void noise_destroy(struct noise *noise)
{
	g_array_unref(noise->rows);
	g_free(noise);
}

double noise_limit(const struct noise *noise)
{
	return (noise->measure == MEASURE_CPU ? CPU_ALARM_CHANCE : OTHER_ALARM_CHANCE) /
	       (noise->rows->len + 1);
}

/* Memory has no common cause of noise, and the whole run has no equal. */
static struct shift with_borrowed_spread(const struct noise *noise, const struct subject *subject,
					 struct shift shift, double size, bool relative)
{
	if (!measure_is_time(noise->measure) || !subject->code.function ||
	    is_mostly_kernel(noise, subject))
		return shift;
	g_autoptr(GArray) variances = g_array_new(FALSE, FALSE, sizeof(double));
	for (guint i = 0; i < noise->rows->len; i++) {
		const struct row_noise *row = row_at(noise, i);
		double variance = relative ? row->relative_variance : row->shift.variance;
		if (fabs(size_of(row->shift) - size) <= log(SIMILAR_SIZE_FACTOR))
			g_array_append_val(variances, variance);
	}
	if (variances->len < 2)
		return shift;
	shift.variance =
		(shift.freedom * shift.variance + BORROWED_FREEDOM * quantile(variances, 0.5)) /
		(shift.freedom + BORROWED_FREEDOM);
	shift.freedom += BORROWED_FREEDOM;
	return shift;
}

/* The assumption gives way as far as the references show the machine to be calmer, or wilder. */
static double assumed_time_variance(const struct noise *noise, const struct subject *subject)
{
	double assumed = pow(noise->comparison->policy->run.noise, 2);
	double sum = ASSUMPTION_WEIGHT * assumed;
	g_autoptr(GArray) shifts = reference_shifts(noise, subject);
	for (guint i = 0; i < shifts->len; i++)
		sum += MIN(pow(g_array_index(shifts, double, i) - noise->drift, 2) / 2,
			   WILDEST_VARIANCE_FACTOR * assumed);
	double variance = sum / (ASSUMPTION_WEIGHT + shifts->len);
	return is_mostly_kernel(noise, subject) ? WILDEST_VARIANCE_FACTOR * assumed
						: MAX(variance, assumed / WILDEST_VARIANCE_FACTOR);
}

static struct shift with_assumed_spread(const struct noise *noise, const struct subject *subject,
					struct shift shift)
{
	double size = (exp(shift.mean[BASE]) + exp(shift.mean[NEW])) / 2;
	double step_mb =
		MIN(subject_mean(noise->comparison, subject, MEASURE_ESTIMATED, NEW), ARENA_MB);
	double spread =
		noise->measure == MEASURE_RESIDENT ? ASSUMED_RESIDENT_SPREAD : ASSUMED_SIZE_SPREAD;
	double assumed = measure_is_time(noise->measure)
				 ? assumed_time_variance(noise, subject) + noise->period_sec / size
				 : pow(spread, 2) + pow(step_mb / size, 2);
	shift.variance = MAX(shift.variance, assumed);
	shift.freedom = ASSUMED_FREEDOM;
	return shift;
}

/* The chance of a rise this large, when each side counts for at most so many runs. */
static double chance_of(const struct noise *noise, double rise, struct shift shift, unsigned most)
{
	double weight = 0;
	for (int side = 0; side < SIDES; side++)
		weight += 1.0 / MIN(run_set_count(&noise->comparison->sides[side]), most);
	return t_tail(rise / sqrt(MAX(shift.variance, pow(LEAST_SPREAD, 2)) * weight),
		      shift.freedom);
}

static void weigh_relative(const struct noise *noise, const struct subject *subject,
			   const double *logs, struct evidence *evidence)
{
	struct shift own = shift_in(noise, logs);
	double direction = shift_size(own) < 0 ? -1 : 1;
	g_autofree double *reference = reference_logs(noise, subject, direction);
	if (!reference)
		return;
	/* When the rest of the program got faster, this function did not get slower. */
	struct shift others = shift_in(noise, reference);
	g_autoptr(GArray) shifts = reference_shifts(noise, subject);
	if (chance_of(noise, -direction * shift_size(others), others, MAX_RUNS) <
	    (shifts->len > 1 ? REFERENCES_CHANGED_CHANCE : LONE_REFERENCE_CHANGED_CHANCE))
		return;
	struct shift shift = with_borrowed_spread(
		noise, subject, relative_shift(noise, logs, reference), size_of(own), true);
	evidence->references = shifts->len;
	evidence->relative_factor = exp(shift_size(own) - cautious_median(shifts, direction));
	evidence->relative_p_value =
		chance_of(noise, direction * shift_size(shift), shift, MAX_RUNS);
}

struct evidence noise_weigh(const struct noise *noise, const struct subject *subject,
			    const double *series, double sampling_error)
{
	const struct comparison *comparison = noise->comparison;
	g_autofree double *logs = logs_of(noise, series);
	struct shift shift = shift_in(noise, logs);
	double direction = shift_size(shift) < 0 ? -1 : 1;
	double drift = direction * noise->drift > 0 ? noise->drift : 0;
	struct evidence evidence = { .drift = exp(drift),
				     .relative_factor = 1,
				     .relative_p_value = 1 };
	for (int side = 0; side < SIDES; side++)
		evidence.amount[side] = figure_round(MAX(exp(shift.mean[side]) - noise->offset, 0));

	bool is_known = comparison_knows_spread(comparison);
	shift = is_known ? with_borrowed_spread(noise, subject, shift, size_of(shift), false)
			 : with_assumed_spread(noise, subject, shift);
	bool in_a_row = measure_is_time(noise->measure) && !comparison->interleaved;
	evidence.p_value = chance_of(noise, direction * (shift_size(shift) - drift), shift,
				     in_a_row ? CONSECUTIVE_RUNS : MAX_RUNS);
	/* Not on logarithms, which make much of a step from no samples to a few. */
	if (sampling_error > 0)
		evidence.p_value =
			MAX(evidence.p_value,
			    t_tail(direction * shift_size(shift_in(noise, series)) / sampling_error,
				   ASSUMED_FREEDOM));
	if (is_known && subject->code.function && !is_mostly_kernel(noise, subject))
		weigh_relative(noise, subject, logs, &evidence);
	return evidence;
}

double noise_drift(const struct noise *noise)
{
	return exp(noise->drift);
}
