#include "report/region_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace papifast {
namespace {

// Numbers the call sites within each function of each build.
class SiteOrder {
public:
    void add(const Site &site, const RegionEnd &end) {
        sites_[{site.module, end.where.function}].insert(end);
    }

    std::ptrdiff_t number(const Site &site, const RegionEnd &end) const {
        const std::set<RegionEnd> &all = sites_.at({site.module, end.where.function});
        return 1 + std::distance(all.begin(), all.find(end));
    }

private:
    std::map<std::pair<Module, std::string>, std::set<RegionEnd>> sites_;
};

RegionEnd by_address(const Site &site) {
    return {{site.module.path, site.address, "region"}, site.call};
}

} // namespace

std::strong_ordering RegionEnd::operator<=>(const RegionEnd &other) const {
    const auto identity = [](const RegionEnd &end) {
        const Location &at = end.where;
        return std::tuple_cat(std::tie(at.module, at.function, at.file, at.line, at.column),
                              std::tuple(at.line > 0 ? 0 : at.address, end.call));
    };
    return identity(*this) <=> identity(other);
}

std::string RegionPlace::name() const {
    const Location &from = begin.where;
    const Location &to = end.where;
    const auto named = [](const std::string &function, const std::string &place) {
        return function.empty() ? place : fmt::format("{} ({})", function, place);
    };
    if (from.module != to.module || from.function != to.function || from.file != to.file)
        return named(from.function, from.place()) + " to " + named(to.function, to.place());
    if (from.file.empty())
        return named(from.function, fmt::format("{}-{:#x}", from.place(), to.address));
    return named(from.function, fmt::format("{}-{}", from.place(), to.line));
}

RegionPlace locate_region(Symbols &symbols, const Site &begin, const Site &end) {
    const std::vector<Location> &begins = symbols.locate(begin.module, begin.address);
    const std::vector<Location> &ends = symbols.locate(
        end.module, begin.module == end.module
                        ? symbols.undo_tail_call(end.module, begin.address, end.address)
                        : end.address);
    auto from = begins.rbegin();
    auto to = ends.rbegin();
    while (from + 1 != begins.rend() && to + 1 != ends.rend() &&
           RegionEnd{*from} == RegionEnd{*to}) {
        ++from;
        ++to;
    }
    return {{*from, begin.call}, {*to, end.call}};
}

MatchedRegions match_regions(const std::vector<const RunTotals *> &runs) {
    Symbols symbols;
    std::map<std::pair<Site, Site>, RegionPlace> places;
    for (const RunTotals *run : runs)
        for (const auto &[sites, totals] : run->regions)
            places[sites] = locate_region(symbols, sites.first, sites.second);
    const bool has_functions = std::ranges::none_of(places, [](const auto &item) {
        return item.second.begin.where.function.empty() || item.second.end.where.function.empty();
    });
    const auto ordered = [&](const std::pair<Site, Site> &sites) {
        return has_functions ? places.at(sites)
                             : RegionPlace{by_address(sites.first), by_address(sites.second)};
    };
    SiteOrder order;
    for (const auto &[sites, place] : places) {
        order.add(sites.first, ordered(sites).begin);
        order.add(sites.second, ordered(sites).end);
    }

    MatchedRegions matched{{}, {}, symbols.problems()};
    for (const RunTotals *run : runs) {
        std::map<std::string, EventTotals> &regions = matched.runs.emplace_back();
        for (const auto &[sites, totals] : run->regions) {
            const auto [begin, end] = ordered(sites);
            const bool in_one = begin.where.function == end.where.function;
            const std::string key = fmt::format(
                "{}[{}{}{}]", begin.where.function, order.number(sites.first, begin),
                in_one ? "-" : "]-" + end.where.function + "[", order.number(sites.second, end));
            matched.names.insert({key, places.at(sites).name()});
            for (const auto &[event, total] : totals)
                regions[key][event] += total;
        }
    }
    return matched;
}

} // namespace papifast
