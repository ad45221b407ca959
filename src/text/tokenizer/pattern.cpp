#include "text/tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <new>

#include "base/error.h"

namespace quern {
namespace {

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

template <class Object>
Owned<Object> own(Object* object, void (*release)(Object*)) {
  if (object == nullptr) throw std::bad_alloc();
  return {object, release};
}

PCRE2_SPTR code_units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

[[noreturn]] void fail_pcre2(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  fail("the pre-tokenizer's pattern failed: ", message.data());
}

}  // namespace

struct Pattern::Compiled {
  Owned<pcre2_code> code;
  Owned<pcre2_match_context> context;
};

Pattern::Pattern(const std::string& expression) {
  int error = 0;
  size_t error_offset = 0;
  pcre2_code* code =
      pcre2_compile(code_units(expression), expression.size(), PCRE2_UTF, &error, &error_offset, nullptr);
  if (code == nullptr) fail_pcre2(error);
  compiled_ = std::make_shared<Compiled>(
      Compiled{own(code, pcre2_code_free), own(pcre2_match_context_create(nullptr), pcre2_match_context_free)});
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
  pcre2_set_match_limit(compiled_->context.get(), UINT32_MAX);  // the default refuses words of some megabytes
}

std::vector<std::string_view> Pattern::split(const std::vector<std::string_view>& texts) const {
  const auto match = own(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const size_t* bounds = pcre2_get_ovector_pointer(match.get());
  std::vector<std::string_view> parts;
  for (const std::string_view text : texts) {
    size_t at = 0;
    while (at < text.size()) {
      const int result = pcre2_match(compiled_->code.get(), code_units(text), text.size(), at, PCRE2_NO_UTF_CHECK,
                                     match.get(), compiled_->context.get());
      if (result == PCRE2_ERROR_NOMATCH) break;
      if (result < 0) fail_pcre2(result);
      if (bounds[0] > at) parts.push_back(text.substr(at, bounds[0] - at));
      parts.push_back(text.substr(bounds[0], bounds[1] - bounds[0]));
      at = bounds[1];
    }
    if (at < text.size()) parts.push_back(text.substr(at));
  }
  return parts;
}

}  // namespace quern
