/* What the kernels of rank correlations share with their vector loops, kendall_loops.h and series_loops.h. */
#pragma once

#define BUNDLE_BYTES 32     /* in a row of a bundle */
#define DIGIT_BITS 3        /* a node of a tree is then a cache line */
#define MOST_TREE_LEVELS 11 /* enough for any int */
#define SERIES_AT_ONCE 16   /* enough that Horner's rule need not wait for its last step */

/* A few columns side by side, row by row. Both arrays hold 16-bit integers, or both doubles. */
typedef struct {
    int levels; /* every code is below it */
    void *codes;
    void *amounts; /* the row's weight, or 0 for a gap */
} Bundle;

/* A column's observed rows, in rising order of its values. */
typedef struct {
    int count;
    int *rows;
    int *n_lower; /* for each place, the number of rows with a lower value */
} Ordered;
