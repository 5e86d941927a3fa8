/* PAPI's ioctl: the starts, stops and resets of a view, and of the sets that compete with one. */
#pragma once

#include "views/view.h"

/* Called for a start that no wrapper saw, with its view or the reason that it has none. */
typedef void start_observer(const struct view *view, enum papifast_reason forward_reason);

void ioctls_observe_starts(start_observer *observer);

int hooked_ioctl(int fd, unsigned long request, unsigned long argument);
