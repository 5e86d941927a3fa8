// The findings and the speeds, as doctor and qualify show them.
#pragma once

#include "doctor/diagnosis.hpp"
#include "render/json.hpp"

namespace papifast::doctor {

std::string as_text(const Diagnosis &diagnosis);
void add_to_json(Json &document, const Diagnosis &diagnosis);

} // namespace papifast::doctor
