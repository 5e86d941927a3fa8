#include "render/json.hpp"

#include <nlohmann/json.hpp>

namespace papifast {

using Document = nlohmann::ordered_json;

// NOLINTNEXTLINE(bugprone-exception-escape): a null document allocates nothing.
struct Json::Value {
    Document document;

    // ASCII only, so that no character of a user's text can act on a terminal.
    std::string dump(int indent) const {
        return document.dump(indent, ' ', true, Document::error_handler_t::replace);
    }
};

Json::Json() : value_(std::make_unique<Value>()) {}
Json::Json(bool value) : Json() {
    value_->document = value;
}
Json::Json(std::int64_t value) : Json() {
    value_->document = value;
}
Json::Json(std::uint64_t value) : Json() {
    value_->document = value;
}
Json::Json(double value) : Json() {
    value_->document = value;
}
Json::Json(std::string_view value) : Json() {
    value_->document = std::string(value);
}
Json::Json(const Json &other) : value_(std::make_unique<Value>(*other.value_)) {}
Json::Json(Json &&other) noexcept = default;
Json::~Json() = default;

Json &Json::operator=(Json other) noexcept {
    value_ = std::move(other.value_);
    return *this;
}

Json Json::array() {
    Json empty;
    empty.value_->document = Document::array();
    return empty;
}

Json Json::object(std::initializer_list<std::pair<std::string_view, Json>> members) {
    Json object;
    object.value_->document = Document::object();
    for (const auto &[key, member] : members)
        object.set(key, member);
    return object;
}

Json &Json::push(Json item) {
    value_->document.push_back(std::move(item.value_->document));
    return *this;
}

Json &Json::set(std::string_view key, Json member) {
    value_->document[std::string(key)] = std::move(member.value_->document);
    return *this;
}

std::string Json::dump() const {
    return value_->dump(2) + '\n';
}

std::string Json::dump_line() const {
    return value_->dump(-1);
}

} // namespace papifast
