#include "text/chat_template.h"

#include <future>

#include "support/expect_error.h"
#include "support/render.h"

namespace quern {
namespace {

using Json = nlohmann::ordered_json;

std::string repeated(std::string_view piece, int times) {
  std::string text;
  while (times-- > 0) text += piece;
  return text;
}

Json conversation(size_t messages, const std::string& content) {
  return {{"messages", Json(messages, {{"role", "user"}, {"content", content}})}};
}

TEST(ChatTemplate, RefusesBadSyntax) {
  EXPECT_ERROR(ChatTemplate("{% if x %}"), "expected 'endif'");
  EXPECT_ERROR(ChatTemplate("{% endif %}"), "'endif' is misplaced");
  EXPECT_ERROR(ChatTemplate("{{ 1 + }}"), "expected an expression");
  EXPECT_ERROR(ChatTemplate("{{ (1 }}"), "expected ')'");
  EXPECT_ERROR(ChatTemplate("{{ 1"), "lacks its '}}'");
  EXPECT_ERROR(ChatTemplate("{{ 'a }}"), "string is not closed");
  EXPECT_ERROR(ChatTemplate("{# a"), "comment is not closed");
  EXPECT_ERROR(ChatTemplate("{% raw %}a"), "raw block is not closed");
  EXPECT_ERROR(ChatTemplate("{{ a ? b }}"), "unexpected character '?'");
  EXPECT_ERROR(ChatTemplate("{{ '\\x4' }}"), "names no character");
  EXPECT_ERROR(ChatTemplate("{% break %}"), "outside a loop");
  EXPECT_ERROR(ChatTemplate("{% for x in y %}{% macro f() %}{% break %}{% endmacro %}{% endfor %}"), "outside a loop");
  EXPECT_ERROR(ChatTemplate("{{ f(a=1, 2) }}"), "must come first");
  EXPECT_ERROR(ChatTemplate("{% set true = 1 %}"), "expected a name");
  EXPECT_ERROR(ChatTemplate("{% include 'a' %}"), "'include' is misplaced or not supported");
}

TEST(ChatTemplate, RefusesWhatJinjaRefusesWhileRendering) {
  EXPECT_ERROR(render("{{ missing.x }}"), "'missing' is undefined");
  EXPECT_ERROR(render("{{ missing + 1 }}"), "'missing' is undefined");
  EXPECT_ERROR(render("{{ 'a' + 1 }}"), "cannot add a string and an integer");
  EXPECT_ERROR(render("{{ 1 / 0 }}"), "division by zero");
  EXPECT_ERROR(render("{{ numbers.append(1) }}"), "'append' is undefined");
  EXPECT_ERROR(render("{{ nothing | length }}"), "a value with a length, but got None");
  EXPECT_ERROR(render("{% for x in nothing %}{% endfor %}"), "something to loop over");
  EXPECT_ERROR(render("{% set a, b = [1] %}"), "2 values to unpack");
  EXPECT_ERROR(render("{% set user.x = 1 %}"), "expected a namespace");
  EXPECT_ERROR(render("{% set s = namespace(_x=1) %}"), "underscore");
  EXPECT_ERROR(render("{{ 1 | unheard_of }}"), "filter 'unheard_of'");
  EXPECT_ERROR(render("{% macro f(a) %}{% endmacro %}{{ f(1, 2) }}"), "at most 1");
  EXPECT_ERROR(render("{% macro f(a) %}{% endmacro %}{{ f(1, a=2) }}"), "unexpected argument 'a'");
  EXPECT_ERROR(render("{{ dict(a=1, **{'a': 2}) }}"), "given twice");
  EXPECT_ERROR(render("{{ missing | tojson }}"), "'missing' is undefined");
  EXPECT_ERROR(render("{{ range(100001) }}"), "more than 100000 items");
}

TEST(ChatTemplate, NamesTheLineOfAnError) {
  EXPECT_ERROR(ChatTemplate("{# \n #}\n{{ 'a\n' ? }}\n\n."), "line 4: unexpected character");
  EXPECT_ERROR(ChatTemplate("a\r\n\n  {%- if %}\n\n."), "line 3: expected an expression");
  EXPECT_ERROR(render("{{ 1\n + missing.x\n + 2 }}"), "line 2: 'missing' is undefined");
  EXPECT_ERROR(render("{% macro f() %}\n{{ 1 / 0 }}{% endmacro %}\n{{ f() }}"), "line 2: division by zero");
  EXPECT_ERROR(render("{% macro f() %}\n{{ 1 }}{% endmacro %}\n{{ f() + 1 }}"), "line 3: cannot add");
}

TEST(ChatTemplate, RaisesATemplatesErrorAsOneShortLine) {
  EXPECT_ERROR(render("\n{{ raise_exception('No\\n' ~ name) }}"), "chat template, line 2: No Ada");
  EXPECT_ERROR(render("{{ raise_exception('a' * 9999) }}"), ": " + std::string(500, 'a') + "...");
}

TEST(ChatTemplate, FormatsTheTime) {
  EXPECT_THAT(render("{{ strftime_now('%d %b %Y%z') }}"), testing::MatchesRegex("[0-3][0-9] [A-Z][a-z]{2} 2[0-9]{3}"));
}

TEST(ChatTemplate, PassesMarkersAndInvalidBytesThrough) {
  const std::string text = "\uFDD0\xFF-\xE4\xB8-\x80\uFDD0";
  const auto print = [&](const char* expression) {
    return ChatTemplate(concat("{{ ", expression, " }}")).render({{"text", text}});
  };
  for (const char* expression :
       {"text", "text | trim", "text | upper | lower", "text | list | join", "text.split()[0]"})
    EXPECT_EQ(print(expression), text) << expression;
  EXPECT_EQ(print("text | tojson"), '"' + text + '"');
  EXPECT_EQ(print("text | tojson(ensure_ascii=true)"), '"' + text + '"');
  EXPECT_EQ(print("[text]"), "['" + text + "']");
}

TEST(ChatTemplate, RendersOnSeveralThreadsAfterAMove) {
  ChatTemplate original("{% for i in range(2000) %}{{ 'é' ~ mark }}{% endfor %}");
  const ChatTemplate moved = std::move(original);
  auto other = std::async(std::launch::async, [&] { return moved.render({{"mark", "a"}}); });
  EXPECT_EQ(moved.render({{"mark", "b"}}), repeated("éb", 2000));
  EXPECT_EQ(other.get(), repeated("éa", 2000));
}

TEST(ChatTemplate, RefusesUnfitVariables) {
  EXPECT_ERROR(ChatTemplate("").render(Json::array()), "must be an object");
  const Json deep = Json::parse(repeated("[", 300) + repeated("]", 300));
  EXPECT_ERROR(ChatTemplate("").render({{"deep", deep}}), "nested more than 200");
}

TEST(TemplateLimits, BoundTheSyntax) {
  EXPECT_ERROR(ChatTemplate(std::string(2 << 20, 'a')), "longer than 1 MiB");
  for (const char* opening : {"(", "[", "{1:", "-", "not ", "f(", "a[", "1 if 1 else ", "a is in ["})
    EXPECT_ERROR(ChatTemplate("{{ " + repeated(opening, 5000) + repeated("}", 5002)), "nested more than 100")
        << opening;
  EXPECT_ERROR(ChatTemplate(repeated("{% if 1 %}", 5000)), "nested more than 100");
  EXPECT_ERROR(ChatTemplate("{% set " + repeated("(", 5000) + " %}"), "nested more than 100");
}

TEST(TemplateLimits, BoundRecursion) {
  EXPECT_ERROR(render("{{ 1" + repeated("+1", 50'000) + " }}"), "nested more than 1000");
  EXPECT_ERROR(render("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}"), "nested more than 1000");
  EXPECT_ERROR(render("{% macro f(a=f()) %}{% endmacro %}{{ f() }}"), "nested more than 1000");
  EXPECT_ERROR(render("{% set s = namespace() %}{% for i in range(999) %}{% set s.x = [s.x] %}{% endfor %}"),
               "nested more than 200");
}

TEST(TemplateLimits, BoundWorkAndSize) {
  const std::string forever = "{% set text = 'a' * 1000 * 1000 %}{% for i in range(100000) %}";
  EXPECT_ERROR(render(forever + "{% if 'b' in text %}{% endif %}{% endfor %}"), "too many steps");
  EXPECT_ERROR(render(forever + "{{ text }}{% endfor %}"), "longer than 64 MiB");
  EXPECT_ERROR(render(forever + "{% set s = namespace(copy=text ~ i) %}{% endfor %}"), "more than 256 MiB");
  EXPECT_ERROR(render("{{ ([1] * 1000) * 9999999999 }}"), "more than 1048576 items");
  EXPECT_ERROR(render("{{ 9 ** 99 }}"), "does not fit in 64 bits");
}

TEST(TemplateLimits, RefuseWhatOutlivesItsBlock) {
  const std::string start = "{% set s = namespace() %}{% for n in numbers if n %}";
  EXPECT_ERROR(render(start + "{% macro f() %}{% endmacro %}{% set s.f = f %}{% endfor %}{{ s.f() }}"), "has ended");
  EXPECT_ERROR(render(start + "{% set s.loop = loop %}{% break %}{% endfor %}{{ s.loop.length }}"), "has ended");
}

TEST(TemplateLimits, AllowLongChainsOfNamespaces) {
  EXPECT_EQ(render("{% set s = namespace() %}{% set s.last = s %}{% for i in range(50000) %}"
                   "{% set next = namespace() %}{% set next.previous = s.last %}{% set s.last = next %}{% endfor %}."),
            ".");
}

TEST(TemplateLimits, AllowGatheringALongConversationInOneString) {
  const std::string content(1000, 'a');
  const ChatTemplate gathering(
      "{% set s = namespace(text='') %}{% for m in messages %}{% set s.text = s.text ~ m.content + '|' %}{% endfor %}"
      "{{ s.text }}");
  EXPECT_TRUE(gathering.render(conversation(10'000, content)) == repeated(content + "|", 10'000));
}

TEST(TemplateLimits, GrowWithTheConversation) {
  const ChatTemplate searching(
      "{% set text = 'a' * 1000 * 1000 %}{% for i in range(300) if 'b' in text %}{% endfor %}.");
  EXPECT_ERROR(searching.render(conversation(1, "")), "too many steps");
  EXPECT_EQ(searching.render(conversation(1000, "")), ".");
}

}  // namespace
}  // namespace quern
