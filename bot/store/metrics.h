/* The numbers that the database has for monitoring. */
#pragma once

#include "bot/store/store.h"

typedef struct {
    const char *name;
    const char *help;
    const char *labels[3]; /* at most two, and then NULL */
    const char *sql;       /* private */
} Gauge;

/* Ends with a NULL name. */
extern const Gauge gauges[];

/* values has one string for each of the gauge's labels, and is borrowed. */
typedef void (*GaugeFunc)(const Gauge *gauge, const char *const *values, double number,
                          gpointer data);

/* Calls func for each sample. Read inside one transaction, and check it. */
void gauge_read(Store *store, const Gauge *gauge, GaugeFunc func, gpointer data);
