/* Users other than ourselves: the target's, and the one who ran sudo. */
#ifndef SCALENE_TARGET_IDENTITY_H
#define SCALENE_TARGET_IDENTITY_H

#include <linux/capability.h>
#include <sys/types.h>

#include "util/util.h"

struct identity {
	uid_t uid;
	gid_t gid;
	GArray *groups; /* gid_t */
	uint64_t capabilities;
	char *name, *home; /* known only for the user of sudo, and may be NULL even then */
};

/* A user with no further groups and no capabilities. */
struct identity *identity_create(uid_t uid, gid_t gid);
/* Returns NULL if the process has gone. */
struct identity *identity_of_process(pid_t pid);
/* Sets *user to NULL unless we are root through sudo. Fails if sudo's variables are junk. */
bool identity_of_sudo_user(struct identity **user, GError **error);
void identity_destroy(struct identity *identity);
/* Both are about rights alone, and not the name or home. NULL is copied as NULL. */
struct identity *identity_copy(const struct identity *identity);
bool identity_equal(const struct identity *a, const struct identity *b);

/* What identity_borrow() changed. */
struct own_rights {
	bool borrowed;
	gid_t *groups; /* NULL if they were left alone */
	int group_count;
	struct __user_cap_data_struct capabilities[2];
};

/*
 * Makes this thread open files with no more than that identity's rights, until
 * identity_give_back(). NULL borrows nothing. On failure nothing has changed.
 */
bool identity_borrow(const struct identity *identity, struct own_rights *saved);
void identity_give_back(struct own_rights *saved);

/* Becomes that user for good. For a child before it execs; false with errno set on failure. */
bool identity_become(const struct identity *identity);

#endif
