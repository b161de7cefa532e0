#include "target/identity.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "target/proc.h"

#define FILESYSTEM_ID_COLUMN 3

struct identity *identity_create(uid_t uid, gid_t gid)
{
	struct identity *identity = g_new0(struct identity, 1);
	identity->uid = uid;
	identity->gid = gid;
	identity->groups = g_array_new(FALSE, FALSE, sizeof(gid_t));
	return identity;
}

static GArray *parse_ids(const char *status, const char *key)
{
	GArray *ids = g_array_new(FALSE, FALSE, sizeof(id_t));
	g_autofree char *text = proc_status_field(status, key);
	for (char *cursor = text; cursor && g_ascii_isdigit(*cursor);
	     cursor += strspn(cursor, " \t")) {
		id_t id = (id_t)g_ascii_strtoull(cursor, &cursor, 10);
		g_array_append_val(ids, id);
	}
	return ids;
}

static bool shares_our_user_namespace(pid_t pid)
{
	g_autofree char *theirs = proc_readlink(pid, "ns/user");
	g_autofree char *ours = proc_readlink(getpid(), "ns/user");
	return g_strcmp0(theirs, ours) == 0;
}

struct identity *identity_of_process(pid_t pid)
{
	g_autofree char *status = proc_read(pid, "status");
	g_autoptr(GArray) uids = parse_ids(status, "Uid");
	g_autoptr(GArray) gids = parse_ids(status, "Gid");
	g_autofree char *capabilities = proc_status_field(status, "CapEff");
	if (uids->len <= FILESYSTEM_ID_COLUMN || gids->len <= FILESYSTEM_ID_COLUMN || !capabilities)
		return NULL;

	struct identity *identity = g_new0(struct identity, 1);
	identity->uid = g_array_index(uids, id_t, FILESYSTEM_ID_COLUMN);
	identity->gid = g_array_index(gids, id_t, FILESYSTEM_ID_COLUMN);
	identity->groups = parse_ids(status, "Groups");
	/* Anyone can hold every capability in a user namespace of their own. */
	if (shares_our_user_namespace(pid))
		identity->capabilities = g_ascii_strtoull(capabilities, NULL, 16);
	return identity;
}

static bool parse_sudo_id(const char *variable, id_t *id, GError **error)
{
	const char *text = getenv(variable);
	guint64 value = 0;
	if (!text || !g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX - 1, &value, NULL))
		return fail(error, "%s is not a numeric id; unset SUDO_UID, or pass --as-root",
			    variable);
	*id = (id_t)value;
	return true;
}

bool identity_of_sudo_user(struct identity **user, GError **error)
{
	*user = NULL;
	id_t uid = 0;
	id_t gid = 0;
	if (geteuid() != 0 || !getenv("SUDO_UID"))
		return true;
	if (!parse_sudo_id("SUDO_UID", &uid, error) || !parse_sudo_id("SUDO_GID", &gid, error))
		return false;
	if (uid == 0)
		return true;

	struct identity *identity = identity_create(uid, gid);
	const struct passwd *account = getpwuid(uid);
	if (account) {
		identity->name = g_strdup(account->pw_name);
		identity->home = g_strdup(account->pw_dir);
		int count = 0;
		do
			g_array_set_size(identity->groups, count);
		while (getgrouplist(identity->name, gid, (gid_t *)identity->groups->data, &count) <
		       0);
		g_array_set_size(identity->groups, count);
	}
	*user = identity;
	return true;
}

void identity_destroy(struct identity *identity)
{
	if (!identity)
		return;
	g_array_unref(identity->groups);
	g_free(identity->name);
	g_free(identity->home);
	g_free(identity);
}

struct identity *identity_copy(const struct identity *identity)
{
	if (!identity)
		return NULL;
	struct identity *copy = identity_create(identity->uid, identity->gid);
	g_array_append_vals(copy->groups, identity->groups->data, identity->groups->len);
	copy->capabilities = identity->capabilities;
	return copy;
}

bool identity_equal(const struct identity *a, const struct identity *b)
{
	return a->uid == b->uid && a->gid == b->gid && a->capabilities == b->capabilities &&
	       a->groups->len == b->groups->len &&
	       (!a->groups->len ||
		memcmp(a->groups->data, b->groups->data, a->groups->len * sizeof(gid_t)) == 0);
}

/* Raw system calls, here and below: libc's would change every thread. */
static bool set_thread_groups(const void *groups, size_t count)
{
	return syscall(SYS_setgroups, count, groups) == 0;
}

static bool thread_capabilities(long call, struct __user_cap_data_struct *capabilities)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	return syscall(call, &header, capabilities) == 0;
}

bool identity_borrow(const struct identity *identity, struct own_rights *saved)
{
	*saved = (struct own_rights){ 0 };
	if (!identity)
		return true;
	if (!thread_capabilities(SYS_capget, saved->capabilities))
		return false;
	saved->borrowed = true;

	/* No GArray: readers come here after a fork, when GLib's own allocator may be locked. */
	int count = getgroups(0, NULL);
	saved->groups = g_new(gid_t, count + 1);
	saved->group_count = getgroups(count, saved->groups);
	if (saved->group_count < 0 ||
	    !set_thread_groups(identity->groups->data, identity->groups->len))
		g_clear_pointer(&saved->groups, g_free);
	setfsgid(identity->gid);
	setfsuid(identity->uid);

	struct __user_cap_data_struct fewer[2] = { saved->capabilities[0], saved->capabilities[1] };
	fewer[0].effective &= (uint32_t)identity->capabilities;
	fewer[1].effective &= (uint32_t)(identity->capabilities >> 32);
	/* setfsuid reports no errors, so read it back. Our own user may keep our own groups. */
	if ((uid_t)setfsuid((uid_t)-1) == identity->uid &&
	    (saved->groups || identity->uid == geteuid()) && thread_capabilities(SYS_capset, fewer))
		return true;
	identity_give_back(saved);
	return false;
}

void identity_give_back(struct own_rights *saved)
{
	if (!saved->borrowed)
		return;
	int pending = errno;
	setfsuid(geteuid());
	setfsgid(getegid());
	thread_capabilities(SYS_capset, saved->capabilities);
	if (saved->groups) {
		set_thread_groups(saved->groups, (size_t)saved->group_count);
		g_free(saved->groups);
	}
	*saved = (struct own_rights){ 0 };
	errno = pending;
}

bool identity_become(const struct identity *identity)
{
	return setgroups(identity->groups->len, (gid_t *)identity->groups->data) == 0 &&
	       setresgid(identity->gid, identity->gid, identity->gid) == 0 &&
	       setresuid(identity->uid, identity->uid, identity->uid) == 0;
}
