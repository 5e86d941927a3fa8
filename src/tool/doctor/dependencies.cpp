#include "doctor/dependencies.hpp"

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

namespace papifast::doctor {
namespace {

using Paths = std::vector<std::string>;

// Paths by soname, from what ldconfig wrote. An older table may precede the one that we read.
std::multimap<std::string, std::string> read_loader_cache() {
    constexpr std::size_t count_at = 20, entries_at = 48, entry_size = 24, name_at = 4, path_at = 8;
    std::ostringstream content;
    content << std::ifstream("/etc/ld.so.cache").rdbuf();
    std::string cache = content.str();
    cache.erase(0, cache.find("glibc-ld.so.cache1.1"));

    const auto word = [&](std::size_t offset) {
        std::uint32_t value = 0;
        if (offset + sizeof value <= cache.size())
            std::memcpy(&value, &cache[offset], sizeof value);
        return std::min<std::size_t>(value, cache.size());
    };
    std::multimap<std::string, std::string> paths;
    for (std::size_t index = 0; index < word(count_at); index++) {
        const std::size_t entry = entries_at + index * entry_size;
        paths.emplace(&cache[word(entry + name_at)], &cache[word(entry + path_at)]);
    }
    return paths;
}

void replace_token(std::string &text, const std::string &name, const std::string &value) {
    for (const std::string &token : {"${" + name + "}", "$" + name})
        for (std::size_t at = 0; (at = text.find(token, at)) != std::string::npos;
             at += value.size())
            text.replace(at, token.size(), value);
}

class Search {
public:
    Search(const ElfFile &program, bool secure)
        : architecture_(program.architecture),
          multiarch_(architecture_ == "arm64" ? "lib/aarch64-linux-gnu" : "lib/x86_64-linux-gnu") {
        const char *library_path = std::getenv("LD_LIBRARY_PATH");
        if (library_path != nullptr && !secure)
            library_path_ = expand(library_path, program);
    }

    [[nodiscard]] Paths expand(const std::string &list, const ElfFile &owner) const {
        const std::string lib =
            std::filesystem::exists("/usr/" + multiarch_) ? multiarch_ : "lib64";
        Paths directories = split_path(list);
        for (std::string &directory : directories) {
            replace_token(directory, "LIB", lib);
            replace_token(directory, "ORIGIN", std::filesystem::path(owner.path).parent_path());
        }
        return directories;
    }

    // `rpaths` are those of `user` and of the files that led to it.
    [[nodiscard]] std::optional<ElfFile> find(const std::string &name, const ElfFile &user,
                                              const Paths &rpaths) const {
        const bool is_path = name.find('/') != std::string::npos;
        for (const std::string &path :
             is_path ? expand(name, user) : candidates(name, user, rpaths))
            if (auto library = read_elf(path); library && library->architecture == architecture_)
                return library;
        return std::nullopt;
    }

private:
    [[nodiscard]] Paths candidates(const std::string &name, const ElfFile &user,
                                   const Paths &rpaths) const {
        Paths paths;
        const auto look_in = [&](const Paths &directories) {
            for (const std::string &directory : directories)
                paths.push_back(std::filesystem::path(directory) / name);
        };
        if (user.runpath.empty())
            look_in(rpaths);
        look_in(library_path_);
        look_in(expand(user.runpath, user));
        for (auto [entry, end] = cache_.equal_range(name); entry != end; ++entry)
            paths.push_back(entry->second);
        look_in(
            {"/" + multiarch_, "/usr/" + multiarch_, "/lib64", "/usr/lib64", "/lib", "/usr/lib"});
        return paths;
    }

    std::string architecture_;
    std::string multiarch_;
    Paths library_path_;
    std::multimap<std::string, std::string> cache_ = read_loader_cache();
};

} // namespace

Paths split_path(const std::string &list) {
    Paths directories;
    std::istringstream stream(list.empty() ? list : list + ":");
    for (std::string directory; std::getline(stream, directory, ':');)
        directories.push_back(directory.empty() ? "." : directory);
    return directories;
}

Dependencies find_dependencies(const ElfFile &program, bool secure) {
    const Search search(program, secure);
    Dependencies found;
    std::set<std::string> seen;
    // Breadth first; each file comes with the DT_RPATH directories that it inherits.
    std::vector<std::pair<ElfFile, Paths>> queue{{program, {}}};
    for (std::size_t next = 0; next < queue.size(); next++) {
        const auto [user, inherited] = queue[next];
        Paths rpaths = search.expand(user.runpath.empty() ? user.rpath : "", user);
        rpaths.insert(rpaths.end(), inherited.begin(), inherited.end());
        for (const std::string &name : user.needed) {
            if (!seen.insert(name).second)
                continue;
            if (const auto library = search.find(name, user, rpaths)) {
                found.libraries.push_back(*library);
                queue.emplace_back(*library, rpaths);
            } else {
                found.missing.push_back(name);
            }
        }
    }
    return found;
}

} // namespace papifast::doctor
