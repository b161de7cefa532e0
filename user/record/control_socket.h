/* Where a running profiler listens, and how it answers. docs/production.md has the protocol. */
#ifndef SCALENE_RECORD_CONTROL_SOCKET_H
#define SCALENE_RECORD_CONTROL_SOCKET_H

#include "util/packets.h"

#define MAX_CONTROL_BYTES 8192
#define CONTROL_OK "ok"
#define CONTROL_ERROR "error "

/* The inode of one of a process's namespaces, such as "pid"; 0 if it cannot be seen. */
uint64_t namespace_of(pid_t pid, const char *kind);
/* Containers may share a network and yet reuse each other's PIDs, so the name holds both. */
char *control_socket_name(uint64_t pid_namespace, pid_t pid);

/* Answers and closes the connection. `failure` is NULL for success; `attached_fd` may be -1. */
void control_reply(int client_fd, const char *failure, int attached_fd);

#endif
