#include "sweep/runs.hpp"

#include "log/files.hpp"
#include "render/format.hpp"
#include "render/terminal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unistd.h>

namespace papifast::sweep {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

bool counted_nothing(const std::vector<RunTotals> &runs) {
    return std::ranges::all_of(runs, [](const RunTotals &run) {
        return std::ranges::all_of(run.events, [](auto &event) { return event.second == 0; });
    });
}

class Sweeper {
public:
    Sweeper(const Plan &plan, const std::vector<Batch> &batches)
        : plan_(plan), batches_(batches), runner_(plan.scratch),
          left_(plan.runs * batches.size() * plan.programs.size()) {
        result_.batches.resize(batches.size());
    }

    Swept run() && {
        std::vector<bool> ended(batches_.size());
        try {
            for (round_ = 1; round_ <= plan_.runs; ++round_) {
                if (round_ <= 2) // The first round shows which batches need no other.
                    progress_.emplace(round_ == 1 ? "First round" : "Other rounds", left_);
                for (std::size_t batch = 0; batch < batches_.size(); ++batch)
                    ended[batch] = ended[batch] || !run_round(batch);
            }
        } catch (const compare::RunError &error) {
            result_.failure = error.failure;
        } catch (const std::runtime_error &error) {
            result_.failure = compare::Failure{error.what()};
        }
        if (!pending_.empty())
            fs::remove_all(pending_);
        return std::move(result_);
    }

private:
    // Returns whether the batch is worth another. Each side goes first in every other round.
    bool run_round(std::size_t batch) {
        BatchRuns &found = result_.batches[batch];
        const std::size_t sides = plan_.programs.size();
        for (std::size_t turn = 0; turn < sides; ++turn) {
            run_once(batch, (round_ - 1 + turn) % sides);
            advance();
        }
        if (found.obstacle.empty() && !std::ranges::all_of(found.sides, counted_nothing))
            return true;
        left_ -= (plan_.runs - round_) * sides;
        return false;
    }

    void run_once(std::size_t batch, std::size_t side) {
        Launch launch{plan_.programs[side], plan_.environment};
        launch.environment.set("PAPIFAST_MODE", compare::fast_mode());
        launch.environment.set("PAPIFAST_SWEEP", batches_[batch].setting());
        launch.environment.unset("PAPIFAST_SAMPLE"); // Regions need every call.
        pending_ = compare::make_unique_directory(
            plan_.logs[side] / fmt::format("batch-{:03}-run-{:03}-", batch + 1, round_));
        const std::string which =
            fmt::format("run {} of {} of batch {}{}", round_, plan_.runs, batch + 1,
                        plan_.programs.size() == 1 ? ""
                        : side == 0                ? " (A)"
                                                   : " (B)");
        runner_.record(std::move(launch), which, pending_);

        RunTotals run;
        BatchRuns &found = result_.batches[batch];
        if (const std::string lack = read_run(run); !lack.empty()) {
            found.obstacle = lack;
            fs::remove_all(pending_);
        } else if (run.events.empty()) {
            fail_for_want_of_sets(which, plan_.programs[side].front());
        } else {
            found.sides.at(side).push_back(std::move(run));
            ++result_.runs;
        }
        pending_.clear();
    }

    // Returns why the run's counts are not whole, if they are not.
    std::string read_run(RunTotals &run) {
        std::string lack;
        const auto absorb = [&](const Log &log) {
            run.absorb(RunTotals(log));
            if (lack.empty() && (log.process.lost_threads > 0 || log.process.lost_sets > 0))
                lack = "the log had no room for all the threads and event sets";
            for (const EventSet &set : log.sets)
                if (set.reason_code == PAPIFAST_REASON_SWEEP_FAILED)
                    lack = set.reason;
                else if (set.reason_code == PAPIFAST_REASON_UNSWEPT)
                    result_.refusals.insert(set.reason);
        };
        if (!fs::is_empty(pending_) && !for_each_log({pending_}, absorb).errors.empty())
            lack = "a log could not be read";
        run.histograms = {}; // They time the sweep, and thousands of runs are held at once.
        return lack;
    }

    [[noreturn]] void fail_for_want_of_sets(const std::string &which, const std::string &program) {
        throw compare::RunError(
            {result_.refusals.empty()
                 ? fmt::format("{0} started no PAPI event set that papifast could see; 'papifast "
                               "doctor {1}' may tell why",
                               which, program)
                 : fmt::format("{} started no event set that can be swept", which),
             {result_.refusals.begin(), result_.refusals.end()}});
    }

    // A batch job's log gets a line now and then, in place of the bar.
    void advance() {
        ++done_;
        --left_;
        progress_->advance();
        const Clock::time_point now = Clock::now();
        if (isatty(STDERR_FILENO) != 0 || left_ == 0 || now < next_line_)
            return;
        const double spent = std::chrono::duration<double>(now - start_).count();
        warn(fmt::format("{} of {} runs done, about {} left", format_count(done_),
                         format_count(done_ + left_),
                         format_duration(std::ceil(spent / double(done_) * double(left_)) * 1e9)));
        next_line_ = now + std::min<Clock::duration>(now - start_, 5min);
    }

    const Plan &plan_;
    const std::vector<Batch> &batches_;
    compare::Runner runner_;
    std::size_t round_ = 0;
    std::size_t done_ = 0;
    std::size_t left_;
    std::optional<Progress> progress_;
    Clock::time_point start_ = Clock::now();
    Clock::time_point next_line_ = start_ + 2s;
    fs::path pending_; // The logs of a run that has yet to prove whole.
    Swept result_;
};

} // namespace

Swept run_batches(const Plan &plan, const std::vector<Batch> &batches) {
    return Sweeper(plan, batches).run();
}

} // namespace papifast::sweep
