/* Lines on stderr, written without stdio's locks or buffers. */
#pragma once

/* Writes "papifast: ", the text and a newline in one write. Control characters become '?'.
 * errno is kept, and a closed pipe raises no signal. */
__attribute__((format(printf, 1, 2), cold)) void message(const char *format, ...);
