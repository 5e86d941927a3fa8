#include "compare/gather.hpp"

#include "compare/sources.hpp"
#include "render/terminal.hpp"

#include <fmt/format.h>

#include <cstring>
#include <fstream>

namespace papifast::compare {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const fs::path &path, const std::string &cause) {
    throw std::runtime_error(
        fmt::format("cannot write {}: {}; choose another place with --keep", path.string(), cause));
}

fs::path make_directory(const std::string &wanted) {
    if (wanted.empty())
        return make_unique_directory(temporary_files() / "papifast-compare-");
    std::error_code error;
    fs::create_directories(wanted, error);
    if (error)
        fail_to_write(wanted, error.message());
    if (!fs::is_empty(wanted))
        fail_to_write(wanted, "it is not empty");
    return wanted;
}

struct Contender {
    std::string name; // Of its directory too.
    std::vector<std::string> program;
    bool fast;
};

class Gatherer {
public:
    explicit Gatherer(const Plan &plan)
        : plan_(plan), root_(make_directory(plan.directory)),
          runner_(root_), a_{plan.against.empty() ? "stock" : "a", plan.program,
                             !plan.against.empty()},
          b_{plan.against.empty() ? "fast" : "b",
             plan.against.empty() ? plan.program : plan.against, true} {
        result_.directory = root_;
        result_.a = root_ / a_.name;
        result_.b = root_ / b_.name;
        fs::create_directory(result_.a);
        fs::create_directory(result_.b);
    }

    Gathered run() {
        try {
            Progress progress("Running A and B", plan_.runs);
            for (round_ = 1; round_ <= plan_.runs; ++round_) {
                run_round();
                progress.advance();
            }
        } catch (const RunError &error) {
            result_.failure = error.failure;
        } catch (const std::runtime_error &error) {
            result_.failure = Failure{error.what()};
        }
        return result_;
    }

private:
    // The order alternates, so that neither side always follows the other or gains from a drift.
    void run_round() {
        const Contender &first = round_ % 2 == 0 ? b_ : a_;
        const Contender &second = round_ % 2 == 0 ? a_ : b_;
        time_one(first);
        time_one(second);
        ++result_.timed_rounds;
        if (plan_.times_only || (round_ > 1 && !result_.saw_papi))
            return;
        record_one(first);
        record_one(second);
    }

    [[nodiscard]] std::string name_run(const std::string &which) const {
        return fmt::format("run {} of {} ({})", round_, plan_.runs, which);
    }

    void time_one(const Contender &side) {
        Launch launch{side.program, without_papifast()};
        if (side.fast) {
            launch.environment.preload(library_);
            launch.environment.set("PAPIFAST_MODE", fast_mode());
        }
        const double seconds = runner_.time(std::move(launch), name_run(side.name));
        const fs::path path = root_ / side.name / run_times_file;
        if (!(std::ofstream(path, std::ios::app) << fmt::format("{:.9f}\n", seconds) << std::flush))
            fail_to_write(path, std::strerror(errno));
    }

    void record_one(const Contender &side) {
        // A run that fails must not count, so its logs get their place only afterwards.
        const fs::path pending = root_ / "last-run";
        Launch launch{side.program, without_papifast()};
        launch.environment.set("PAPIFAST_MODE", side.fast ? fast_mode() : "off");
        runner_.record(std::move(launch), name_run(side.name + ", with statistics"), pending);
        if (fs::exists(pending) && !fs::is_empty(pending)) {
            fs::rename(pending, root_ / side.name / fmt::format("run-{:03}", round_));
            result_.saw_papi = true;
        }
    }

    const Plan &plan_;
    const std::string library_ = locate_library();
    fs::path root_;
    Runner runner_;
    Contender a_;
    Contender b_;
    std::size_t round_ = 0;
    Gathered result_;
};

} // namespace

Gathered gather(const Plan &plan) {
    return Gatherer(plan).run();
}

} // namespace papifast::compare
