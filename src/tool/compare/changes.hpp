// The events of a comparison, one a line, and how much each changed.
#pragma once

#include "compare/comparison.hpp"
#include "render/html.hpp"

namespace papifast::compare {

// In their rank.
std::span<const Comparison> events_of(const Findings &findings);

// Both take at least one event.
std::string changes_as_text(std::span<const Comparison> events);
void add_changes(HtmlPage &page, std::span<const Comparison> events);

} // namespace papifast::compare
