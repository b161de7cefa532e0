#include "util/numbers.h"

#include <math.h>

const char *parse_number(const char *text, double *number)
{
	char *end = NULL;
	*number = g_ascii_strtod(text, &end);
	size_t plain = strspn(text, "0123456789.eE+-");
	if (end == text || end > text + plain || !isfinite(*number))
		return NULL;
	return end + strspn(end, " ");
}

bool parse_seconds(const char *text, double *seconds)
{
	static const struct {
		const char *name;
		double seconds;
	} units[] = { { "", 1 },  { "us", 1e-6 }, { "ms", 1e-3 },
		      { "s", 1 }, { "m", 60 },    { "h", 3600 } };
	const char *unit = parse_number(text, seconds);
	for (size_t i = 0; unit && i < G_N_ELEMENTS(units); i++) {
		if (g_ascii_strcasecmp(unit, units[i].name) == 0) {
			*seconds *= units[i].seconds;
			return true;
		}
	}
	return false;
}
