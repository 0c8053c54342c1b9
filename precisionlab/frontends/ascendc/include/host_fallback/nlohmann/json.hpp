// Tiling code parses its compiled JSON with this library. That text is always an empty object here, so every
// value is null. Code that does more with JSON needs the real library in libraries=.
#pragma once

#include <stdexcept>
#include <string>
#include <type_traits>

namespace nlohmann {

class json {
public:
    enum class value_t {
        null,
        object,
        array,
        string,
        boolean,
        number_integer,
        number_unsigned,
        number_float
    };

    static json parse(const std::string& text) {
        if (text != "{}") {
            throw std::invalid_argument("parsing JSON needs nlohmann/json.hpp in libraries=");
        }
        return {};
    }
    value_t type() const { return value_t::null; }
    bool empty() const { return true; }
    size_t size() const { return 0; }
    bool contains(const std::string&) const { return false; }
    size_t count(const std::string&) const { return 0; }
    // A null value is also the iterator over its own elements, of which there are none.
    json begin() const { return {}; }
    json end() const { return {}; }
    json value() const { return {}; }
    json operator*() const { return {}; }
    json operator++() const { return {}; }
    bool operator!=(const json&) const { return false; }
    bool is_null() const { return true; }
    bool is_array() const { return false; }
    bool is_boolean() const { return false; }
    bool is_number() const { return false; }
    bool is_object() const { return false; }
    bool is_string() const { return false; }
    bool operator==(const char*) const { return false; }
    bool operator!=(const char*) const { return true; }

    template <class Key>
    const json& operator[](const Key&) const {
        return *this;
    }
    const json& at(const std::string& key) const {
        throw std::out_of_range("the compiled JSON has no " + key);
    }
    template <class T>
    T get() const {
        throw std::out_of_range("the compiled JSON is empty");
    }
    template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
    operator T() const {
        return get<T>();
    }
};

}  // namespace nlohmann
