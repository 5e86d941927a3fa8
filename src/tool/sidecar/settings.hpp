// The library's settings, read as the library reads them.
#pragma once

#include <string>

namespace papifast {

// Without the blanks around it, and empty when unset.
std::string setting(const char *name);

// PAPIFAST_SEGMENTS, or its default.
std::string default_segment_directory();

} // namespace papifast
