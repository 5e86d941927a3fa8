// From a return address to function, file and line, using only files on this machine.
#pragma once

#include "log/log.hpp"

#include <memory>

namespace papifast {

struct Location {
    std::string module; // Empty if the address was in none.
    std::uint64_t address = 0;
    std::string function = {}; // These four are empty or 0 where they are not known.
    std::string file = {};
    int line = 0;
    int column = 0;
    bool inlined = false; // Into the function of the next location.

    std::string place() const; // "app.c:12", or else "app+0x1234"
};

class Symbols {
public:
    Symbols();
    Symbols(const Symbols &) = delete;
    Symbols &operator=(const Symbols &) = delete;
    ~Symbols();

    // At least one location: the innermost function, then those into which it was inlined.
    const std::vector<Location> &locate(const Module &module, std::uint64_t return_address);
    // A function's last call may be a jump, which returns to that function's caller. Gives the
    // call's own place if the function also made the `earlier` one, and else `return_address`.
    std::uint64_t undo_tail_call(const Module &module, std::uint64_t earlier,
                                 std::uint64_t return_address);
    // One sentence for each module that could not be used.
    const std::vector<std::string> &problems() const { return problems_; }

private:
    class File;
    File &file_of(const Module &module);

    std::map<Module, std::unique_ptr<File>> files_;
    std::map<std::pair<Module, std::uint64_t>, std::vector<Location>> known_;
    std::map<std::tuple<Module, std::uint64_t, std::uint64_t>, std::uint64_t> undone_;
    std::vector<std::string> problems_;
};

} // namespace papifast
