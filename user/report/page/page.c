#include "report/page/page.h"

#include "util/util.h"

#define SHA256_BYTES 32

extern const struct embedded_file shared_page_files[];

static char *joined(const struct embedded_file *own, const char *ending)
{
	const struct embedded_file *tables[] = { shared_page_files, own };
	GString *text = g_string_new(NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		for (const struct embedded_file *file = tables[i]; file->name; file++)
			if (g_str_has_suffix(file->name, ending))
				g_string_append(text, file->text);
	return g_string_free(text, FALSE);
}

static char *digest_of(const char *text)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	guint8 digest[SHA256_BYTES];
	gsize size = sizeof(digest);
	g_checksum_update(checksum, (const guchar *)text, -1);
	g_checksum_get_digest(checksum, digest, &size);
	return g_base64_encode(digest, size);
}

void page_begin(FILE *out, const char *title, const struct embedded_file *own)
{
	g_autofree char *style = joined(own, ".css");
	g_autofree char *script = joined(own, ".js");
	g_autofree char *style_digest = digest_of(style);
	g_autofree char *script_digest = digest_of(script);
	g_autofree char *visible_title = printable(title);
	g_autofree char *safe_title = g_markup_escape_text(visible_title, -1);
	/* The policy forbids every request, and any code but ours. The icon saves a request too. */
	fprintf(out,
		"<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"style-src 'sha256-%s'; script-src 'sha256-%s'; img-src data:; base-uri 'none'; "
		"form-action 'none'\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<link rel=\"icon\" href=\"data:,\">\n<title>%s</title>\n<style>%s</style>\n"
		"<script type=\"module\">%s</script>\n</head>\n<body>\n"
		"<noscript>This page needs JavaScript.</noscript>\n"
		"<script type=\"application/json\" id=\"data\">",
		style_digest, script_digest, safe_title, style, script);
}

void page_end(FILE *out)
{
	fputs("</script>\n</body>\n</html>\n", out);
}
