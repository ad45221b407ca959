#include "text/jinja/access.h"

#include <algorithm>

#include "text/jinja/builtins.h"
#include "text/jinja/strings.h"

namespace quern::jinja {
namespace {

Value loop_attribute(const Value& object, const Value& attribute) {
  Loop& loop = object.loop();
  const std::string_view name = attribute.string();
  if (name == "index0") return loop.index;
  if (name == "index") return loop.index + 1;
  if (name == "first") return loop.index == 0;
  if (name == "last") return loop.item(loop.index + 1) == nullptr;
  if (name == "length") return loop.length();
  if (name == "revindex") return loop.length() - loop.index;
  if (name == "revindex0") return loop.length() - loop.index - 1;
  if (name == "depth") return 1;
  if (name == "depth0") return 0;
  if (name == "previtem" || name == "nextitem") {
    const Value* item = loop.item(loop.index + (name == "nextitem" ? 1 : -1));
    return item ? *item : Value::undefined(attribute);
  }
  return bind_method(object, attribute).value_or(Value::undefined(attribute));
}

/// What Python's getattr finds.
std::optional<Value> own_attribute(const Value& object, const Value& name) {
  if (object.is(Type::kLoop)) return loop_attribute(object, name);
  if (!object.is(Type::kNamespace)) return bind_method(object, name);
  const Value* value = object.dict().find(name);
  return value ? std::optional(*value) : std::nullopt;
}

/// What Python's [] finds.
std::optional<Value> own_item(const Value& object, const Value& key) {
  if (object.is(Type::kDict)) {
    const Value* value = key.is(Type::kList) || key.is(Type::kDict) ? nullptr : object.dict().find(key);
    return value ? std::optional(*value) : std::nullopt;
  }
  if (!key.is_integer() || !(object.is_indexable() || object.is_string())) return {};
  const int64_t index = key.integer() + (key.integer() < 0 ? object.length() : 0);
  if (index < 0 || index >= object.length()) return {};
  return object.is_string() ? slice(object, index, index + 1, 1) : object.items()[index];
}

void check_inspectable(const Value& object) {
  if (!object.is_defined()) object.fail_expected("a value to look into");
}

/// The positions that a slice selects.
struct Stride {
  int64_t first;
  int64_t step;
  int64_t count;
};

Stride resolve_slice(int64_t length, const Value& start, const Value& stop, const Value& stride) {
  const int64_t step = stride.is(Type::kNone) ? 1 : std::clamp(stride.integer(), -length - 1, length + 1);
  if (step == 0) fail("a slice's step cannot be zero");
  const int64_t lowest = step < 0 ? -1 : 0;
  const int64_t highest = lowest + length;
  const auto resolve = [&](const Value& bound, int64_t fallback) {
    if (bound.is(Type::kNone)) return fallback;
    return std::clamp(bound.integer() + (bound.integer() < 0 ? length : 0), lowest, highest);
  };
  const int64_t first = resolve(start, step < 0 ? highest : lowest);
  const int64_t end = resolve(stop, step < 0 ? lowest : highest);
  return {first, step, std::max<int64_t>(0, (end - first + step + (step < 0 ? 1 : -1)) / step)};
}

Value slice_string(const Value& string, const Stride& stride) {
  std::string_view text = string.string();
  if (stride.step == 1 && string.length() == std::ssize(text))
    return string.with_text(text.substr(stride.first, stride.count));
  const auto pop = stride.step < 0 ? pop_last : pop_first;
  int64_t skipped = stride.step < 0 ? string.length() - 1 - stride.first : stride.first;
  Text out;
  for (int64_t i = 0; i < stride.count; ++i, skipped = std::abs(stride.step) - 1) {
    while (skipped-- > 0) pop(text);
    out << pop(text).bytes;
  }
  return {out.take(), string.type()};
}

}  // namespace

Value get_attribute(const Value& object, const Value& name) {
  check_inspectable(object);
  std::optional<Value> found = own_attribute(object, name);
  if (!found) found = own_item(object, name);
  return found ? *std::move(found) : Value::undefined(name);
}

Value get_item(const Value& object, const Value& key) {
  check_inspectable(object);
  std::optional<Value> found = own_item(object, key);
  if (!found && key.is_string()) found = own_attribute(object, key);
  return found ? *std::move(found) : Value::undefined(key);
}

Value slice(const Value& object, const Value& start, const Value& stop, const Value& step) {
  if (!object.is_string() && !object.is_indexable()) object.fail_expected("a string or a list to slice");
  const Stride stride = resolve_slice(object.length(), start, stop, step);
  if (object.is_string()) return slice_string(object, stride);
  const Values& all = object.items();
  Values items;
  items.reserve(stride.count);
  for (int64_t i = 0; i < stride.count; ++i) items.push_back(all[stride.first + i * stride.step]);
  return {std::move(items), object.type()};
}

}  // namespace quern::jinja
