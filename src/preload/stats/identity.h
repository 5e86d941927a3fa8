/* Who the process is, according to the kernel, its launcher and its tags. */
#pragma once

#include <papifast/segment.h>
#include <stdbool.h>

/* Fills in who the process is, and where its log belongs. Fails if that path is too long. */
bool identity_describe(struct papifast_head *head, const char *start_directory);
