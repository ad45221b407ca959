#pragma once

#include "text/jinja/value.h"

namespace quern::jinja {

/// `object.name`, which prefers a method to a dict's entry, and `object[key]`, which prefers the entry. What is missing
/// is undefined, but looking into an undefined value is an error.
Value get_attribute(const Value& object, const Value& name);
Value get_item(const Value& object, const Value& key);

/// `object[start:stop:step]`, where any of the three may be None.
Value slice(const Value& object, const Value& start, const Value& stop, const Value& step);

}  // namespace quern::jinja
