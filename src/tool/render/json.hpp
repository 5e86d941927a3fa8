// How the command writes JSON. This is slow to compile: include it only where JSON is made.
#pragma once

#include <nlohmann/json.hpp>

#include <optional>

// Releases before 3.12 do not know std::optional.
template <typename T> struct nlohmann::adl_serializer<std::optional<T>> {
    static void to_json(ordered_json &json, const std::optional<T> &value) {
        json = value ? ordered_json(*value) : ordered_json();
    }
};

namespace papifast {

using Json = nlohmann::ordered_json;

inline Json text_or_null(const std::string &text) {
    return text.empty() ? Json() : Json(text);
}

// In ASCII, so that no user's text can act on a terminal. Invalid UTF-8 becomes U+FFFD.
inline std::string json_text(const Json &json, int indent = -1) {
    return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

} // namespace papifast
