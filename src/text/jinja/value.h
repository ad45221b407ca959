#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/jinja/budget.h"

namespace quern::jinja {

class Dict;
class Loop;
class Value;
struct Arguments;
using Values = std::vector<Value>;
using Function = std::function<Value(Arguments)>;

enum class Type : uint8_t {
  kUndefined,
  kNone,
  kBool,
  kInteger,
  kHugeInteger,  ///< from 2^63 to 2^64, as JSON schemas have them; printed exactly, and refused in arithmetic
  kFloat,
  kString,
  kMarkup,  ///< a string marked `safe`, which HTML-escapes what is added to it
  kList,
  kTuple,
  kRange,
  kView,       ///< a dict's keys, values or items
  kGenerator,  ///< always true, has no length, and gives each item once
  kDict,
  kNamespace,
  kLoop,
  kFunction,
};

/// A Python value. Copies share their contents. An accessor fails if the value is of another type.
class Value {
 public:
  Value() = default;
  Value(bool value) : type_(Type::kBool), bits_(value) {}
  Value(int value) : type_(Type::kInteger), bits_(value) {}
  Value(int64_t value) : type_(Type::kInteger), bits_(value) {}
  Value(uint64_t value);
  Value(double value);
  Value(std::string text, Type type = Type::kString);
  Value(std::string_view text) : Value(std::string(text)) {}
  Value(const char* text) : Value(std::string(text)) {}
  Value(Values items, Type type = Type::kList);
  explicit Value(std::shared_ptr<Dict> dict, Type type = Type::kDict);
  explicit Value(std::shared_ptr<Loop> loop);

  static Value none() { return {Type::kNone, 0, nullptr}; }
  /// Remembers `name`, if that is a string, for the error that using the value gives.
  static Value undefined(const Value& name) { return {Type::kUndefined, 0, name.is_string() ? name.object_ : nullptr}; }
  static Value function(Function function);
  /// `captured` is a value that `function` keeps alive.
  static Value function(Function function, const Value& captured);

  Type type() const { return type_; }
  const char* type_name() const;
  bool is(Type type) const { return type_ == type; }
  bool is_defined() const { return !is(Type::kUndefined); }
  bool is_integer() const { return is(Type::kBool) || is(Type::kInteger); }
  bool is_number() const { return type_ >= Type::kBool && type_ <= Type::kFloat; }
  bool is_string() const { return is(Type::kString) || is(Type::kMarkup); }
  bool is_indexable() const { return type_ >= Type::kList && type_ <= Type::kRange; }
  bool has_items() const { return type_ >= Type::kList && type_ <= Type::kGenerator; }
  /// Python's `is`, with equal numbers taken as the same.
  bool is_same(const Value& other) const {
    return type_ == other.type_ && bits_ == other.bits_ && object_ == other.object_;
  }

  bool truthy() const;
  int64_t integer() const;
  uint64_t huge_integer() const { return bits_; }
  double number() const;
  std::string_view string() const;
  std::optional<std::string_view> string_or_none() const;
  const Values& items() const;
  Dict& dict() const;  ///< a namespace's too; only those are ever changed
  Loop& loop() const;
  Value call(Arguments arguments) const;

  /// Python's len(), which counts a string's characters.
  int64_t length() const;
  /// A list of what a `for` loop would visit. Takes at most `limit` items from a generator.
  Value iterate(size_t limit = kMaxItems) const;
  Values::const_iterator begin() const { return items().begin(); }
  Values::const_iterator end() const { return items().end(); }

  /// `text` as a string of this one's type.
  Value with_text(std::string_view text) const { return {std::string(text), type_}; }
  /// This string and then `tail`. Building a text by doing this again and again takes linear time.
  Value followed_by(std::string_view tail) const;

  /// Fails with "expected WHAT, but got ...", or with the name of what is undefined.
  [[noreturn]] void fail_expected(std::string_view what) const;

 private:
  Value(Type type, int depth, std::shared_ptr<void> object) : type_(type), depth_(depth), object_(std::move(object)) {}

  void hold(const Value& part);
  template <class Object>
  Object& object() const {
    return *static_cast<Object*>(object_.get());
  }

  Type type_ = Type::kUndefined;
  int depth_ = 0;  ///< limited, so that printing, comparing and freeing may recurse
  int64_t bits_ = 0;
  std::shared_ptr<void> object_;
};

/// Keeps its keys in the order in which they were first set.
class Dict {
 public:
  using Entries = std::vector<std::pair<Value, Value>>;

  const Entries& entries() const { return entries_; }
  const Value* find(const Value& key) const;
  void set(const Value& key, Value value);
  void clear();

 private:
  size_t position(const Value& key) const;

  Entries entries_;
  std::map<std::string_view, size_t> string_positions_;  ///< empty while a search through the entries is quicker
  Budget::Reservation memory_{sizeof(Dict)};
};

/// The state of a `for` loop. As in Jinja, its condition is asked about an item only once that item is needed.
class Loop {
 public:
  using Condition = std::function<bool(const Value&)>;

  Loop(Value candidates, Condition condition);

  const Value& candidates() const { return candidates_; }
  /// The item at `position` among those that meet the condition, or null.
  const Value* item(int64_t position);
  int64_t length();
  /// The condition refers to the running loop, and a template may keep `loop` for longer.
  void finish();

  int64_t index = 0;

 private:
  Value candidates_;
  Condition condition_;
  std::vector<size_t> accepted_;
  size_t asked_ = 0;
  Budget::Reservation memory_;
};

struct Arguments {
  Values positional;
  Dict::Entries keywords;

  const Value& operator[](size_t index) const { return positional[index]; }
  std::optional<Value> take_keyword(std::string_view name);
  /// Fails if any keyword is left, or more positional arguments than `parameters`.
  void check_all_taken(size_t parameters) const;
};

}  // namespace quern::jinja
