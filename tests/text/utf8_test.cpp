#include "text/utf8.h"

#include <gtest/gtest.h>

namespace quern {
namespace {

std::string in_parts_of(size_t length, std::string_view bytes) {
  Utf8Stream stream;
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += length) text += stream.push(bytes.substr(at, length));
  return text += stream.finish();
}

TEST(Utf8, MeasuresWellFormedCharactersOnly) {
  EXPECT_EQ(utf8_character_length("ab"), 1);
  EXPECT_EQ(utf8_character_length("\u0080b"), 2);
  EXPECT_EQ(utf8_character_length("\uD7FFb"), 3);
  EXPECT_EQ(utf8_character_length("\U0010FFFFb"), 4);
  for (const char* bad :
       {"", "\x80", "\xC1\xBF", "\xE0\x9F\xBF", "\xED\xA0\x80", "\xF0\x8F\xBF\xBF", "\xF4\x90\x80\x80", "\xE2\x82"}) {
    EXPECT_EQ(utf8_character_length(bad), 0) << bad;
  }
}

TEST(Utf8Stream, HoldsBackAnIncompleteCharacter) {
  Utf8Stream stream;
  EXPECT_EQ(stream.push("a\xF0\x9F"), "a");
  EXPECT_EQ(stream.push("\x98"), "");
  EXPECT_EQ(stream.push("\x80z"), "\U0001F600z");
  EXPECT_EQ(stream.finish(), "");
}

TEST(Utf8Stream, FinishReplacesTheTailAndStartsAfresh) {
  Utf8Stream stream;
  EXPECT_EQ(stream.push("\xE2\x82"), "");
  EXPECT_EQ(stream.finish(), "\uFFFD");
  EXPECT_EQ(stream.push("\xAC"), "\uFFFD");
}

// The expected texts are those of Python's bytes.decode(errors="replace").
TEST(Utf8Stream, ReplacesTheSameWhereverTheBytesAreCut) {
  for (size_t length = 1; length < 8; ++length) {
    EXPECT_EQ(in_parts_of(length, "añ€\U0001F600"), "añ€\U0001F600");
    EXPECT_EQ(in_parts_of(length, "x\xF1\x80\x80\xE1\x80\xC2y\x80z"), "x\uFFFD\uFFFD\uFFFDy\uFFFDz");
    EXPECT_EQ(in_parts_of(length, "\xED\xA0\x80\xFF\xC3"), "\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD");
  }
}

}  // namespace
}  // namespace quern
