/* Reads a profile's source files, with their rows and leaks, from the input's next value. */
#ifndef SCALENE_PROFILE_JSON_READ_FILES_H
#define SCALENE_PROFILE_JSON_READ_FILES_H

#include "profile/json/reader.h"

/* The array in "scalene_bpf". */
void read_sparse_files(struct reader *reader);
/* Gives the rows' `held` the times of the footprint, which may come later in the file. */
void date_sparse_rows(struct reader *reader);

/* The object at the top level, which is all that format 1 has. */
void read_scalene_files(struct reader *reader);

#endif
