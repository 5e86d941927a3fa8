/* Lines on stderr, written without stdio's locks or buffers. */
#pragma once

/* Notes which file stderr is. Nothing is written once its descriptor names another. */
void message_note_stderr(void);

/* Writes "papifast: ", the text and a newline in one write. Control characters become '?'.
 * errno is kept, and no signal is raised. */
__attribute__((format(printf, 1, 2), cold)) void message(const char *format, ...);
