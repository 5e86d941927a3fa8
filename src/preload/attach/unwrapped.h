/* We run before other libraries' constructors. A libc function that one of them wraps may not work
 * yet, so for that time our imports lead to libc itself. */
#pragma once

void unwrapped_begin(void);
void unwrapped_end(void);

/* Where the lasting value of one of our imports is kept just now. */
void **unwrapped_lasting(void **slot);
