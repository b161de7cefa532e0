/* Lets a recording be summarized, and then go on as if it had not been. */
#include "profile/summarize.h"

/* Its contents follow it in the checkpoint. */
struct saved {
	void *object;
	size_t size;
};

static void save(GByteArray *checkpoint, void *object, size_t size)
{
	struct saved saved = { object, size };
	g_byte_array_append(checkpoint, (const uint8_t *)&saved, sizeof(saved));
	g_byte_array_append(checkpoint, object, (guint)size);
}

static void save_all(GByteArray *checkpoint, const GPtrArray *objects, size_t size)
{
	for (guint i = 0; i < objects->len; i++)
		save(checkpoint, objects->pdata[i], size);
}

GByteArray *recording_checkpoint(struct recording *recording)
{
	GByteArray *checkpoint = g_byte_array_new();
	save(checkpoint, &recording->unexplained_bytes_per_sec, sizeof(double));
	save_all(checkpoint, recording->tallies, sizeof(struct tally));
	save_all(checkpoint, recording->processes, sizeof(struct recorded_task));
	save_all(checkpoint, recording->threads, sizeof(struct recorded_task));
	FOR_EACH_VALUE (struct recorded_line, line, recording->lines)
		save(checkpoint, line, sizeof(*line));
	FOR_EACH_VALUE (struct function, function, recording->functions)
		save(checkpoint, function, sizeof(*function));
	FOR_EACH_VALUE (struct location, location, recording->locations)
		save(checkpoint, location, sizeof(*location));
	return checkpoint;
}

void recording_roll_back(GByteArray *checkpoint)
{
	struct saved saved = { 0 };
	for (size_t at = 0; at < checkpoint->len; at += sizeof(saved) + saved.size) {
		memcpy(&saved, checkpoint->data + at, sizeof(saved));
		memcpy(saved.object, checkpoint->data + at + sizeof(saved), saved.size);
	}
	g_byte_array_unref(checkpoint);
}
