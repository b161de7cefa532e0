/* One function for each thing that the program does. Each returns the exit status. */
#ifndef SCALENE_CLI_COMMANDS_H
#define SCALENE_CLI_COMMANDS_H

#include <stdlib.h>

#include "cli/options.h"
#include "cli/session.h"
#include "target/launch.h"

#define EXIT_USAGE 2

int command_launch(const struct options *options);
int command_repeat(const struct options *options);
int command_attach(const struct options *options);
int command_view(const struct options *options);
int command_diff(const struct options *options);
int command_merge(const struct options *options);
int command_control(const struct options *options);
int command_doctor(const struct options *options);
/* Prints the help or the version. */
int command_help(const struct options *options);

/*
 * Runs the command once, and returns the exit status of a launch. `take` is given the profile to
 * keep, and returns false if it failed; if it is NULL, the profile is written to the outputs.
 */
int launch_once(const struct options *options, profile_taker take, void *context);

#endif
