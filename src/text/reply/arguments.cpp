#include "text/reply/arguments.h"

#include "text/grammar/schema_reader.h"
#include "text/reply/scanning.h"

namespace quern {
namespace {

std::string escaped(std::string_view text) { return Quoting{"\"", "\"", true}.escaped(text); }
std::string as_string(std::string_view text) { return '"' + escaped(text) + '"'; }

std::string_view in_json(std::string_view word) {
  return word == "True" ? "true" : word == "False" ? "false" : word == "None" ? "null" : word;
}

}  // namespace

bool ArgumentReader::read(std::string_view& text, std::string& json) {
  for (bool got_further = true; got_further && !text.empty() && !open_brackets_.empty();) {
    if (quoting_ != nullptr) {
      got_further = read_string(text, json);
    } else if (!plan_.notation.arguments.are_tagged()) {
      got_further = read_outside_strings(text, json);
    } else {
      got_further = value_types_ == 0 ? read_tag(text, json) : read_tags_value(text, json);
    }
  }
  return open_brackets_.empty();
}

bool ArgumentReader::read_string(std::string_view& text, std::string& json) {
  if (quoting_->has_escapes && text.front() == '\\') return read_escape(text, json);
  std::string_view plain = quoting_->has_escapes ? text.substr(0, text.find('\\')) : text;
  const size_t size = plain.size();
  const auto [content, end] = take_until(plain, quoting_->close);
  json += escaped(content);
  text.remove_prefix(size - plain.size());
  if (end == Scanned::kNone) return !content.empty();
  json += '"';
  quoting_ = nullptr;
  return true;
}

bool ArgumentReader::read_escape(std::string_view& text, std::string& json) const {
  if (text.size() < 2) return false;
  json += text[1] == '\'' ? "'" : text.substr(0, 2);
  text.remove_prefix(2);
  return true;
}

bool ArgumentReader::read_outside_strings(std::string_view& text, std::string& json) {
  const char next = text.front();
  for (const Quoting& quoting : plan_.notation.strings) {
    if (quoting.open.starts_with(text) && quoting.open != text) return false;
    if (!text.starts_with(quoting.open)) continue;
    text.remove_prefix(quoting.open.size());
    json += '"';
    quoting_ = &quoting;
    is_before_key_ = false;
    return true;
  }
  const bool is_space = next == ' ' || next == '\n' || next == '\t';
  const bool closes = next == '}' || next == ']' || next == ')';
  if (is_before_key_ && !is_space && !closes) return read_bare_key(text, json);
  if (next == 'T' || next == 'F' || next == 'N') return read_word(text, json);
  if (next == '{' || next == '[') open_brackets_ += next;
  if (closes) open_brackets_.pop_back();
  if (!is_space) is_before_key_ = (next == '{' || next == ',') && open_brackets_.ends_with('{');
  json += next == ')' ? '}' : next;
  text.remove_prefix(1);
  return true;
}

bool ArgumentReader::read_bare_key(std::string_view& text, std::string& json) {
  const Notation::Members& syntax = open_brackets_.size() == 1 ? plan_.notation.arguments : plan_.notation.members;
  const size_t end = text.find(syntax.after_key);
  if (end == std::string_view::npos) return false;
  json += as_string(text.substr(0, end)) + ':';
  text.remove_prefix(end + syntax.after_key.size());
  is_before_key_ = false;
  return true;
}

bool ArgumentReader::read_word(std::string_view& text, std::string& json) {
  const size_t end = text.find_first_of(" \n,)]}");
  if (end == std::string_view::npos) return false;
  json += in_json(text.substr(0, end));
  text.remove_prefix(end);
  return true;
}

bool ArgumentReader::read_tag(std::string_view& text, std::string& json) {
  const Notation::Members& syntax = plan_.notation.arguments;
  if (!text.starts_with(syntax.before_key)) {
    if (syntax.before_key.starts_with(text)) return false;
    json += '}';
    open_brackets_.clear();
    return true;
  }
  const size_t end = text.find(syntax.after_key);
  if (end == std::string_view::npos) return false;
  const std::string key(text.substr(syntax.before_key.size(), end - syntax.before_key.size()));
  text.remove_prefix(end + syntax.after_key.size());
  json += (std::exchange(has_members_, true) ? ", " : "") + as_string(key) + ": ";
  const auto listed = tool_.types.find(key);
  const unsigned types = listed == tool_.types.end() || listed->second == 0 ? kAllTypes : listed->second;
  if (types == kStringType) {
    json += '"';
    quoting_ = &tagged_string_;
  } else {
    value_types_ = types;
  }
  return true;
}

/// Only once it is whole can a value that may be a string be told from one that is JSON.
bool ArgumentReader::read_tags_value(std::string_view& text, std::string& json) {
  const auto [content, end] = take_until(text, tagged_string_.close);
  const bool may_be_string = (value_types_ & kStringType) != 0;
  const bool is_word = (value_types_ & (kBooleanType | kNullType)) != 0;
  (may_be_string || is_word ? value_ : json) += content;
  if (end == Scanned::kNone) return false;
  const auto parsed = nlohmann::ordered_json::parse(in_json(value_), nullptr, false);
  const bool is_json =
      !may_be_string || (!parsed.is_discarded() && (type_of(parsed) & value_types_ & ~kStringType) != 0);
  json += is_json ? std::string(in_json(value_)) : as_string(value_);
  value_.clear();
  value_types_ = 0;
  return true;
}

}  // namespace quern
