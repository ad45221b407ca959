// A template's tags and expressions. Each expected text is what transformers renders with Jinja2 3.1.6.

#include <gtest/gtest.h>

#include "support/render.h"

namespace quern {
namespace {

TEST(TemplateSyntax, TrimsAroundBlocks) {
  EXPECT_EQ(render("a\n  {% if true %}\n  b\n\t{% endif %}\nc\n"), "a\n  b\nc");
  EXPECT_EQ(render("a {% if true %} b {% endif %} c\n\n"), "a  b  c\n");
  EXPECT_EQ(render("  {{ 1 }}\n  {# note #}\n{{ 2 }}  {# note #}\n."), "  1\n2  .");
  EXPECT_EQ(render("a \n {%- if true -%} \n b \n {{- 1 -}} \n {#- note -#} \n c{% endif %}"), "ab1c");
  EXPECT_EQ(render("  {%+ if true +%}\na\n  {#+ note +#}\n{% endif %}"), "  \na\n  \n");
  EXPECT_EQ(render("{% if true %}\n  {% if true %}a{% endif %}  {% endif %}b"), "a  b");
  EXPECT_EQ(render("a\r\nb\rc{{ 'd\r\ne' }}\r\n"), "a\nb\ncd\ne");
}

TEST(TemplateSyntax, KeepsRawText) {
  EXPECT_EQ(render("{% raw %}\n{{ a }}{% if %}\n  {% endraw %}\nb"), "\n{{ a }}{% if %}\nb");
  EXPECT_EQ(render("a {%- raw -%} {# b #} {%- endraw -%} c"), "a{# b #}c");
  EXPECT_EQ(render("{ a } }} %} #} {"), "{ a } }} %} #} {");
}

TEST(TemplateSyntax, ReadsLiterals) {
  EXPECT_EQ(render("{{ 1_000 }} {{ 0x1F }} {{ 0b11 }} {{ 0o17 }} {{ 1.50 }} {{ 1e3 }} {{ 2.5E-7 }}"),
            "1000 31 3 15 1.5 1000.0 2.5e-07");
  EXPECT_EQ(render(R"({{ 'a\tb\x41\u00e9\U0001F326\101\q\\' "\"c" }})"), "a\tbAé🌦A\\q\\\"c");
  EXPECT_EQ(render("{{ '}}' }} {{ {'a': {'b': 1}} }} {{ [1, 2,] }} {{ () }} {{ (1,) }} {{ 1, 2 }}"),
            "}} {'a': {'b': 1}} [1, 2] () (1,) (1, 2)");
  EXPECT_EQ(render("{{ true }} {{ False }} {{ none }} {{ [[1, [2, 3]]].0.1.0 }}"), "True False None 2");
  EXPECT_EQ(render("{% set größe = 2 %}{{ größe }}"), "2");
}

TEST(TemplateSyntax, BindsOperatorsAsJinjaDoes) {
  EXPECT_EQ(
      render("{{ 1 + 2 * 3 - 4 }} {{ 2 ** 3 ** 2 }} {{ -2 ** 2 }} {{ 2 * 3 ~ 4 }} {{ -numbers[0] | abs }} {{ +true }}"),
      "3 64 4 64 3 1");
  EXPECT_EQ(render("{{ 'a' + ' b ' | trim + 'c' }} {{ not 1 == 2 }} {{ 1 < 2 < 2 }} {{ 4 not in numbers }}"),
            "abc True False True");
  EXPECT_EQ(render("{{ 0 or '' or 'a' }} {{ 1 and [] and missing.x }} {{ 1 or 0 and 0 }}"), "a [] 1");
  EXPECT_EQ(render("{{ 'a' if false }}|{{ 'a' if false else 'b' if true else 'c' }}"), "|b");
  EXPECT_EQ(render("{{ 9 is divisibleby 3 and 1 is not in [2] }} {{ numbers | length is odd }} {{ 1 if name is defined "
                   "else 2 }}"),
            "True True 1");
}

TEST(TemplateSyntax, Branches) {
  EXPECT_EQ(render("{% for n in numbers %}{% if n == 1 %}a{% elif n == 2 %}b{% else %}c{% endif %}{% endfor %}"),
            "cab");
  EXPECT_EQ(render("{% if name: %}{% set x = 1 %}{% endif %}{{ x }}"), "1");
  EXPECT_EQ(render("{% if false %}{{ 1 | unheard_of }}{% endif %}a"), "a");
}

TEST(TemplateSyntax, Loops) {
  EXPECT_EQ(
      render("{% for n in numbers %}{{ loop.index, loop.index0, loop.revindex, loop.first, loop.last }}{% endfor %}"),
      "(1, 0, 3, True, False)(2, 1, 2, False, False)(3, 2, 1, False, True)");
  EXPECT_EQ(
      render("{% for n in numbers %}{{ loop.previtem }}<{{ loop.cycle('a', 'b') }}>{{ loop.nextitem }} {% endfor %}"),
      "<a>1 3<b>2 1<a> ");
  EXPECT_EQ(render("{% for n in numbers if n > 1 %}{{ n }}/{{ loop.length }} {% endfor %}"), "3/2 2/2 ");
  EXPECT_EQ(
      render("{% for a, (b, c) in [(1, 'xy')] %}{{ c, b, a }}{% endfor %}{% for key in user %} {{ key }}{% endfor %}"),
      "('y', 'x', 1) role items age");
  EXPECT_EQ(
      render("{% for n in missing %}a{% else %}b{% endfor %}{% for n in numbers %}{% break %}{% else %}c{% endfor %}"),
      "bc");
  EXPECT_EQ(render("{% for n in range(9) %}{{ n }}{% if n < 2 %}{% continue %}{% endif %}!{% break %}{% endfor %}"),
            "012!");
  EXPECT_EQ(
      render("{% for a in 'ab' %}{% for b in 'xy' if loop.first %}{{ b }}{% endfor %}{{ loop.index }}{% endfor %}"),
      "xy12");
  EXPECT_EQ(render("{% set s = namespace(on=1) %}{% for n in numbers if s.on %}{{ n }}{% set s.on = 0 %}{% endfor %}"),
            "3");
  EXPECT_EQ(render("{% for n in numbers %}a{% filter upper %}b{% break %}{% endfilter %}c{% endfor %}"), "a");
}

TEST(TemplateSyntax, ScopesVariables) {
  EXPECT_EQ(render("{% set x = 0 %}{% for n in numbers %}{% set x = x + n %}{{ x }}{% endfor %}{{ x }}{{ n }}"),
            "3120");
  EXPECT_EQ(render("{% set s = namespace(x=0) %}{% for n in numbers %}{% set s.x = s.x + n %}{% endfor %}{{ s.x }}"),
            "6");
  EXPECT_EQ(render("{% set a, b = 1, 2 %}{% with a = b, b = a %}{{ a, b }}{% endwith %}{{ a, b }}"), "(2, 1)(1, 2)");
  EXPECT_EQ(render("{% set name = name ~ '!' %}{{ name }}"), "Ada!");
  EXPECT_EQ(render("{% for n in [1] %}[{{ name }}]{% endfor %}{% set name = 'Bo' %}"), "[]");
  EXPECT_EQ(render("{% for n in [1] %}[{{ name }}]{% endfor %}{% if true %}{% set name = 'Bo' %}{% endif %}"), "[Ada]");
  EXPECT_EQ(render("{% with %}{% with %}[{{ name }}]{% endwith %}{% set name = 'Bo' %}{% endwith %}{{ name }}"),
            "[Ada]Ada");
}

TEST(TemplateSyntax, CapturesBlocks) {
  EXPECT_EQ(render("{% set x | trim | upper %} a{{ 1 }} {% set y = 2 %}{% endset %}[{{ x }}{{ y }}]"), "[A1]");
  EXPECT_EQ(render("{% filter replace('a', 'b') | upper %}a{{ name }}{% endfilter %}"), "BADB");
  EXPECT_EQ(render("a\n{% generation %}\n{% set x = 1 %}{{ x }}{% endgeneration %}\n{{ x }}b"), "a\n1b");
}

TEST(TemplateSyntax, CallsMacros) {
  EXPECT_EQ(render("{% macro f(a, b=a + 1, c=none) %}{{ a, b, c }}{% endmacro %}{{ f(1) }}{{ f(c=3, a=2) | length }}"),
            "(1, 2, None)9");
  EXPECT_EQ(render("{% macro f(n) %}{{ n }}{{ f(n - 1) if n }}{% endmacro %}{{ f(3) }}"), "3210");
  EXPECT_EQ(
      render("{% macro f(name) %}{{ name is defined }}{{ n }}{% endmacro %}{% for n in [1] %}{{ f() }}{% endfor %}"),
      "False");
  EXPECT_EQ(
      render("{% macro f() %}{{ g() }}{% endmacro %}{% macro g() %}{{ x }}{% endmacro %}{% set x = 1 %}{{ f() }}"),
      "1");
  EXPECT_EQ(render("{% macro f(a) %}{{ a, varargs, kwargs }}{% endmacro %}{{ f(0, *numbers, x=1, **{'y': 2}) }}"),
            "(0, (3, 1, 2), {'x': 1, 'y': 2})");
  EXPECT_EQ(render("{% macro f(kwargs) %}{{ kwargs }}{% endmacro %}{{ f(1) }}"), "1");
  EXPECT_EQ(render("{% macro f() %}<{{ caller(1) }}>{% endmacro %}{% call(n) f() %}{{ n }}{{ name }}{% endcall %}"),
            "<1Ada>");
}

}  // namespace
}  // namespace quern
