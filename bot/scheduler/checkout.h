/* Checkouts, in a child with a deadline. */
#pragma once

#include "bot/model/run.h"
#include "bot/scheduler/children.h"
#include "bot/scheduler/context.h"
#include "mpitally/checkout.h"

/* All zero at first. */
typedef struct {
    WatchedChild process;
    gboolean lacked_token; /* it began while the App could not log in */
} Checkout;

/* Makes the request for a checkout, which is only done when a child is to be started. */
typedef cJSON *(*CheckoutRequestFunc)(const CheckoutRemote *remote, gconstpointer data);

/* Takes a checkout one step further. Returns its answer, which the caller frees, once there is one
 * or trying has been given up; until then NULL. */
cJSON *checkout_step(StepContext *step, Checkout *checkout, const Run *run,
                     CheckoutRequestFunc request, gconstpointer data);
/* What went wrong in an answer, as a sentence that the caller frees; or NULL. */
char *checkout_problem(const cJSON *answer, const char *branch, gboolean *code_fault);
