/* Each distinct event set's tier and the reason for it, for PAPIFAST_VERBOSE and the log. Called
 * before the set counts, so that the work falls outside its region. */
#pragma once

#include "config/settings.h"
#include "sets/set.h"

#include <papifast/reason.h>

static inline bool describe_is_wanted(void) {
    return settings.verbose || settings.stats;
}

/* Give either the set's view or the reason that it is forwarded. */
void describe_set(struct set *set, const struct view *view, enum papifast_reason forward_reason);

/* For a start that went round the library, whose set number is unknown. */
void describe_unseen_start(const struct view *view, enum papifast_reason forward_reason);

/* For callers that still give a reason's text. */
enum papifast_reason reason_of_text(const char *text);
static inline enum papifast_reason reason_of_code(unsigned code) {
    return code;
}
static inline void describe_unnumbered(const struct view *view, const char *text) {
    describe_unseen_start(view, reason_of_text(text));
}
#define REASON(r)                                                                                  \
    _Generic((r), const char *: reason_of_text, void *: reason_of_text, default: reason_of_code)(r)
#define describe_set(set, view, reason) describe_set(set, view, REASON(reason))
