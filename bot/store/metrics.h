/* The numbers that the database has for monitoring. */
#pragma once

#include "bot/store/store.h"

typedef struct {
    const char *name;
    const char *help;
    const char *labels[3]; /* at most two, and then NULL */
    const char *sql;       /* private */
} Metric;

/* Ends with a NULL name. */
extern const Metric metrics_table[];

/* values has one string for each of the metric's labels, and is borrowed. */
typedef void (*MetricFunc)(const Metric *metric, const char *const *values, double number,
                           gpointer data);

/* Calls func for each sample. Read inside one transaction, and check it. */
void metric_read(Store *store, const Metric *metric, MetricFunc func, gpointer data);
