#include "cli/options/settings.h"

const struct setting *settings_find(const GArray *settings, const char *name)
{
	for (guint i = settings->len; i-- > 0;) {
		const struct setting *setting = &g_array_index(settings, struct setting, i);
		if (setting->option && strcmp(setting->option->name, name) == 0)
			return setting;
	}
	return NULL;
}
