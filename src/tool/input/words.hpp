// Commands as one piece of text, in the shell's spelling.
#pragma once

#include <string>
#include <vector>

namespace papifast {

// No shell runs it, since that would add to its time. Throws std::invalid_argument, with the fix.
std::vector<std::string> split_command(const std::string &command);
// Quoted where a shell would need it.
std::string join_command(const std::vector<std::string> &words);

} // namespace papifast
