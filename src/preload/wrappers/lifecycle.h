/* The rare calls that are wrapped because the descriptors do not show what they did. */
#pragma once

/* The entry for a caller known to use the served PAPI, by exported name; NULL for other names. */
void *lifecycle_bound_entry(const char *name);
