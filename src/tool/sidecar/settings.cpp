#include "sidecar/settings.hpp"

#include <cstdlib>

namespace papifast {

std::string setting(const char *name) {
    constexpr const char *blanks = " \t\r\n";
    const char *variable = std::getenv(name);
    std::string value = variable != nullptr ? variable : "";
    value.erase(value.find_last_not_of(blanks) + 1).erase(0, value.find_first_not_of(blanks));
    return value;
}

std::string default_segment_directory() {
    const std::string value = setting("PAPIFAST_SEGMENTS");
    return value.starts_with('/') ? value : "/dev/shm";
}

} // namespace papifast
