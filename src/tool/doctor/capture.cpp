#include "doctor/capture.hpp"

#include <algorithm>
#include <sys/mman.h>
#include <sys/resource.h>
#include <system_error>
#include <unistd.h>

namespace papifast::doctor {
namespace {

class Stream {
public:
    Stream() : descriptor_(memfd_create("papifast-doctor", MFD_CLOEXEC)) {
        if (descriptor_ < 0)
            throw std::system_error(errno, std::generic_category(), "cannot start a helper");
    }
    Stream(const Stream &) = delete;
    Stream &operator=(const Stream &) = delete;
    ~Stream() { close(descriptor_); }

    [[nodiscard]] int descriptor() const { return descriptor_; }
    [[nodiscard]] std::string text() const {
        std::string content(std::max<off_t>(0, lseek(descriptor_, 0, SEEK_END)), '\0');
        content.resize(std::max<ssize_t>(0, pread(descriptor_, content.data(), content.size(), 0)));
        return content;
    }

private:
    int descriptor_;
};

} // namespace

Captured capture(Launch launch) {
    std::signal(SIGCHLD, SIG_DFL); // A daemon may leave it ignored, which hides exit statuses.
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    const Stream output;
    const Stream errors;
    if (launch.output < 0)
        launch.output = output.descriptor();
    launch.error = errors.descriptor();
    launch.dies_with_parent = true;
    const int status = wait_for(spawn(launch));
    return {status, output.text(), errors.text()};
}

} // namespace papifast::doctor
