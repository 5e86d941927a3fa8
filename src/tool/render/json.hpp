// A JSON value for output. It keeps nlohmann-json, which is slow to compile, in one file.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace papifast {

class Json {
public:
    Json(); // null
    Json(bool value);
    Json(std::int64_t value);
    Json(std::uint64_t value);
    Json(double value); // NaN and infinities are written as null.
    Json(std::string_view value);
    Json(const std::string &value) : Json(std::string_view(value)) {}
    Json(const char *value) : Json(std::string_view(value)) {}
    template <std::signed_integral T> Json(T value) : Json(static_cast<std::int64_t>(value)) {}
    template <std::unsigned_integral T> Json(T value) : Json(static_cast<std::uint64_t>(value)) {}
    template <typename T>
    Json(const std::optional<T> &value) : Json(value ? Json(*value) : Json()) {}
    template <typename T> Json(const std::vector<T> &values) : Json(array()) {
        for (const T &value : values)
            push(value);
    }
    Json(const Json &other);
    Json(Json &&other) noexcept;
    Json &operator=(Json other) noexcept;
    ~Json();

    static Json array();
    // Members keep their order.
    static Json object(std::initializer_list<std::pair<std::string_view, Json>> members = {});

    Json &push(Json item);
    Json &set(std::string_view key, Json member);

    // Indented, with a final newline. Invalid UTF-8 becomes U+FFFD.
    std::string dump() const;
    // The same on one line, without the newline.
    std::string dump_line() const;

private:
    struct Value;
    std::unique_ptr<Value> value_;
};

} // namespace papifast
