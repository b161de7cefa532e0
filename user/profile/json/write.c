#include "profile/json/write.h"

#include <math.h>

#include "profile/gzip.h"
#include "profile/json/own_object.h"
#include "profile/json/parts.h"
#include "profile/json/scalene.h"
#include "profile/json/scalene_files.h"

#define OPENING "{\"scalene_bpf\":"

/* The fields that Scalene's own files begin with. */
static json_t *scalene_header(const struct profile *profile)
{
	const double *total = profile->totals.of;
	g_autofree char *directory =
		profile->program ? g_path_get_dirname(profile->program) : g_strdup("");
	json_t *header = header_json(profile);
	json_object_update_new(header, json_pack("{ss ss so ss sb}", "entrypoint_dir", directory,
						 "filename", directory, "args",
						 strings_json(profile->command, 1), "gpu_device",
						 profile->has_gpu ? "GPU" : "", "async_profile",
						 total[AWAIT_SEC] > 0));
	set_figure(header, "alloc_samples", round(total[MALLOCS]));
	set_figure(header, "max_footprint_mb", total[PEAK_MB]);
	set_figure(header, "growth_rate", 100 * ratio(total[HELD_MB], total[MALLOC_MB]));
	return header;
}

void profile_write_json(const struct profile *profile, FILE *out)
{
	fputs(OPENING, out);
	write_own_object(profile, out);
	put_members(out, ",\n", scalene_header(profile));
	if (profile->bare_for_scalene)
		fputs(",\"stacks\":[]", out);
	else
		scalene_write_stacks(profile, out);
	fputs(",\n\"files\":", out);
	scalene_write_files(profile, out);
	fputs("}\n", out);
}

void profile_write_compact(const struct profile *profile, FILE *out)
{
	FILE *plain = gzip_into(out);
	fputs(OPENING, plain);
	write_own_object(profile, plain);
	fputs("}\n", plain);
	fclose(plain);
}
