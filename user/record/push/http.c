#include "record/push/http.h"

#include <curl/curl.h>

#include "version.h"

#define MAX_REPLY_BYTES 65536
#define MAX_RETRY_AFTER_SEC 86400
#define LOOK_UP_MS 100
#define FIRST_INVITATION_MS 1000L
/* Past this, the server may have been replaced by one that invites nobody. */
#define MAX_SILENCES 24

/*
 * A body that has left us may have been counted, and is never sent again unasked. So it waits for
 * "100 Continue": a frozen server, or a proxy in front of a dead one, then costs us nothing.
 */
enum invitations {
	INVITATIONS_UNKNOWN,
	INVITATIONS_COME,
	INVITATIONS_NEVER_COME,
};

struct client {
	struct endpoint *endpoint;
	const struct protocol *protocol;
	CURLM *multi;         /* keeps the connections */
	GPtrArray *transfers; /* under way */
	enum invitations invitations;
	unsigned silences; /* tries that timed out uninvited, since the last invitation */
};

struct transfer {
	CURL *curl;
	struct curl_slist *headers;
	GBytes *body;
	size_t size, given;
	bool was_invited;
	GString *reply;
	char error[CURL_ERROR_SIZE];
};

static size_t give_body(char *buffer, size_t size, size_t count, void *context)
{
	struct transfer *transfer = context;
	size_t bytes = MIN(size * count, transfer->size - transfer->given);
	memcpy(buffer, (const char *)g_bytes_get_data(transfer->body, NULL) + transfer->given,
	       bytes);
	transfer->given += bytes;
	return bytes;
}

/* libcurl would start again by itself when an old connection closes with no reply. */
static int rewind_body(void *context, curl_off_t offset, int origin)
{
	struct transfer *transfer = context;
	if (transfer->given == transfer->size)
		return CURL_SEEKFUNC_FAIL;
	transfer->given = 0;
	return CURL_SEEKFUNC_OK;
}

static size_t take_header(char *line, size_t size, size_t count, void *context)
{
	static const char invitation[] = "HTTP/1.1 100";
	struct transfer *transfer = context;
	transfer->was_invited |=
		count >= strlen(invitation) && memcmp(line, invitation, strlen(invitation)) == 0;
	return count;
}

static size_t take_reply(char *bytes, size_t size, size_t count, void *context)
{
	GString *reply = context;
	g_string_append_len(reply, bytes, (gssize)MIN(count, MAX_REPLY_BYTES - reply->len));
	return count;
}

static struct curl_slist *list_headers(const struct client *client)
{
	const struct endpoint *endpoint = client->endpoint;
	g_autofree char *type = g_strconcat("Content-Type: ", client->protocol->content_type, NULL);
	struct curl_slist *headers = curl_slist_append(NULL, type);
	headers = curl_slist_append(headers, client->invitations == INVITATIONS_NEVER_COME
						     ? "Expect:"
						     : "Expect: 100-continue");
	if (endpoint->gzip)
		headers = curl_slist_append(headers, "Content-Encoding: gzip");
	for (guint i = 0; i < endpoint->headers->len; i++)
		headers = curl_slist_append(headers, endpoint->headers->pdata[i]);
	return headers;
}

static void set_route(CURL *curl, const struct client *client)
{
	const struct endpoint *endpoint = client->endpoint;
	curl_easy_setopt(curl, CURLOPT_URL, endpoint->url);
	curl_easy_setopt(curl, CURLOPT_PROXY, endpoint->proxy ? endpoint->proxy : "");
	curl_easy_setopt(curl, CURLOPT_NOPROXY, endpoint->no_proxy ? endpoint->no_proxy : "");
	curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "scalene-bpf/" SCALENE_BPF_VERSION);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)endpoint->timeout_ms);
	curl_easy_setopt(curl, CURLOPT_EXPECT_100_TIMEOUT_MS,
			 client->invitations == INVITATIONS_COME
				 ? 2 * (long)endpoint->timeout_ms
				 : MIN(FIRST_INVITATION_MS, (long)endpoint->timeout_ms / 2));
	curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	if (endpoint->authorities) {
		curl_easy_setopt(curl, CURLOPT_CAINFO, endpoint->authorities);
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
	curl_easy_setopt(curl, CURLOPT_SSLCERT, endpoint->client_certificate);
	curl_easy_setopt(curl, CURLOPT_SSLKEY, endpoint->client_key);
	/* OpenSSL would ask for a key's passphrase on the program's terminal. */
	curl_easy_setopt(curl, CURLOPT_KEYPASSWD, "");
}

static void set_transfer(CURL *curl, struct transfer *transfer)
{
	curl_easy_setopt(curl, CURLOPT_PRIVATE, transfer);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer->headers);
	curl_easy_setopt(curl, CURLOPT_POST, 1L);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)transfer->size);
	curl_easy_setopt(curl, CURLOPT_READFUNCTION, give_body);
	curl_easy_setopt(curl, CURLOPT_READDATA, transfer);
	curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, rewind_body);
	curl_easy_setopt(curl, CURLOPT_SEEKDATA, transfer);
	curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
	curl_easy_setopt(curl, CURLOPT_HEADERDATA, transfer);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_reply);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer->reply);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->error);
}

static struct attempt judge_failure(const struct client *client, const struct transfer *transfer,
				    CURLcode result)
{
	/* The details of a proxy's failure may have its password. */
	bool is_detailed =
		transfer->error[0] && !client->endpoint->proxy && result != CURLE_SEND_FAIL_REWIND;
	const char *summary =
		curl_easy_strerror(result == CURLE_SEND_FAIL_REWIND ? CURLE_GOT_NOTHING : result);
	return (struct attempt){
		.delivery = transfer->given == transfer->size ? DELIVERY_UNCONFIRMED
							      : DELIVERY_UNREACHABLE,
		.problem = g_strconcat(
			is_detailed ? transfer->error : summary,
			result == CURLE_PEER_FAILED_VERIFICATION
				? " (name a private authority's certificate in SSL_CERT_FILE)"
				: "",
			NULL),
	};
}

static const char *advice_for(long status)
{
	if (status == 401 || status == 403)
		return "; check the credentials (sudo drops the environment: use --credentials)";
	if (status / 100 == 3)
		return "; redirects are not followed, so give the final URL";
	if (status == 404 || status == 405)
		return "; check the URL, and that the server takes profiles";
	return "";
}

static struct attempt judge_reply(const struct client *client, const GString *reply, CURL *curl,
				  long status)
{
	const char *type = NULL;
	curl_off_t wait_sec = 0;
	curl_easy_getinfo(curl, CURLINFO_CONTENT_TYPE, &type);
	curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &wait_sec);
	bool succeeded = status / 100 == 2;
	bool rejected = false;
	g_autofree char *words =
		type && g_str_has_prefix(type, "text/plain") && !succeeded
			? g_strdup(reply->str)
			: client->protocol->read_reply(reply, succeeded, &rejected);
	/* A refusal of credentials may repeat any part of them. */
	g_autofree char *quote = words && words[0] && status != 401 && status != 403
					 ? endpoint_quote(client->endpoint, words)
					 : NULL;
	if (succeeded && reply->len && type && g_str_has_prefix(type, "text/html"))
		return (struct attempt){ DELIVERY_REFUSED, 0,
					 g_strdup("it answered with a web page; check the URL") };
	if (rejected)
		return (struct attempt){ DELIVERY_REFUSED, 0,
					 g_strconcat("in part or whole", quote ? ": " : NULL, quote,
						     NULL) };
	if (succeeded)
		return (struct attempt){ DELIVERY_DONE, 0, g_steal_pointer(&quote) };
	bool is_for_now = status == 429 || (status >= 502 && status <= 504);
	return (struct attempt){
		.delivery = is_for_now ? DELIVERY_POSTPONED : DELIVERY_REFUSED,
		.wait_ns = CLAMP(wait_sec, 0, MAX_RETRY_AFTER_SEC) * NS_PER_SEC,
		.problem = g_strdup_printf("HTTP %ld%s%s%s", status, quote ? ", " : "",
					   quote ? quote : "", advice_for(status)),
	};
}

static void learn_of_invitations(struct client *client, const struct transfer *transfer,
				 const struct attempt *attempt, CURLcode result)
{
	if (transfer->was_invited) {
		client->invitations = INVITATIONS_COME;
		client->silences = 0;
	} else if (attempt->delivery == DELIVERY_DONE) {
		client->invitations = INVITATIONS_NEVER_COME;
	} else if (result == CURLE_OPERATION_TIMEDOUT && ++client->silences > MAX_SILENCES) {
		client->invitations = INVITATIONS_UNKNOWN;
		client->silences = 0;
	}
}

static void start(void *context, GBytes *body)
{
	struct client *client = context;
	struct transfer *transfer = g_new(struct transfer, 1);
	*transfer = (struct transfer){ .curl = curl_easy_init(),
				       .headers = list_headers(client),
				       .body = body,
				       .size = g_bytes_get_size(body),
				       .reply = g_string_new(NULL) };
	set_route(transfer->curl, client);
	set_transfer(transfer->curl, transfer);
	if (curl_multi_add_handle(client->multi, transfer->curl) != CURLM_OK)
		g_error("out of memory");
	g_ptr_array_add(client->transfers, transfer);
}

static void end(struct client *client, struct transfer *transfer)
{
	g_ptr_array_remove_fast(client->transfers, transfer);
	curl_multi_remove_handle(client->multi, transfer->curl);
	curl_easy_cleanup(transfer->curl);
	curl_slist_free_all(transfer->headers);
	g_string_free(transfer->reply, TRUE);
	g_free(transfer);
}

static GBytes *collect(void *context, struct attempt *attempt)
{
	struct client *client = context;
	int count = 0;
	curl_multi_perform(client->multi, &count);
	const CURLMsg *message = curl_multi_info_read(client->multi, &count);
	if (!message) {
		curl_multi_poll(client->multi, NULL, 0, LOOK_UP_MS, NULL);
		return NULL;
	}
	char *own = NULL;
	long status = 0;
	curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &own);
	curl_easy_getinfo(message->easy_handle, CURLINFO_RESPONSE_CODE, &status);
	struct transfer *transfer = (struct transfer *)own;
	/* The status settles it, even if the rest of the reply never came. */
	*attempt = status >= 200 ? judge_reply(client, transfer->reply, transfer->curl, status)
				 : judge_failure(client, transfer, message->data.result);
	learn_of_invitations(client, transfer, attempt, message->data.result);
	GBytes *body = transfer->body;
	end(client, transfer);
	return body;
}

static void client_destroy(void *context)
{
	struct client *client = context;
	while (client->transfers->len)
		end(client, client->transfers->pdata[0]);
	g_ptr_array_unref(client->transfers);
	curl_multi_cleanup(client->multi);
	curl_global_cleanup();
	endpoint_destroy(client->endpoint);
	g_free(client);
}

struct courier http_courier(struct endpoint *endpoint, const struct protocol *protocol)
{
	curl_global_init(CURL_GLOBAL_DEFAULT);
	struct client *client = g_new(struct client, 1);
	*client = (struct client){ .endpoint = endpoint,
				   .protocol = protocol,
				   .multi = curl_multi_init(),
				   .transfers = g_ptr_array_new() };
	return (struct courier){ start, collect, client_destroy, client };
}
