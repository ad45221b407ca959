// A template's values, filters and methods. Each expected text is what transformers renders with Jinja2 3.1.6.

#include <gtest/gtest.h>

#include "support/render.h"

namespace quern {
namespace {

TEST(TemplateValues, Computes) {
  EXPECT_EQ(render("{{ 7 / 2, 7 // 2, -7 // 2, -7 % 3, 7.5 // 2, 7.5 % -2, 2 ** -1, true + 1 }}"),
            "(3.5, 3, -4, 2, 3.0, -0.5, 0.5, 2)");
  EXPECT_EQ(render("{{ 'ab' * 2, [1] * 2 + [2], 1 == 1.0, [1, 2] < [1, 3], (1,) == [1], 'd' in name, 'age' in user }}"),
            "('abab', [1, 1, 2], True, True, False, True, True)");
  EXPECT_EQ(render("{{ 0.1 + 0.2, 1e15, 1e16, 0.0001, 0.00001, -0.0, huge }}"),
            "(0.30000000000000004, 1000000000000000.0, 1e+16, 0.0001, 1e-05, -0.0, 18446744073709551615)");
}

TEST(TemplateValues, PrintsAsPythonDoes) {
  EXPECT_EQ(render(R"({{ [user, nothing, "it's", 'a"\'\n', 'é\x00\u200b', missing] }})"),
            R"([{'role': 'user', 'items': 7, 'age': 36}, None, "it's", 'a"\'\n', 'é\x00\u200b', Undefined])");
  EXPECT_EQ(render("{{ missing ~ nothing ~ 1.0 }}"), "None1.0");
  EXPECT_EQ(
      render("{{ '%s %05d %-4s| %.2f %r %%' % (name, -42, 'é', 2.675, 'a'), '%(age)d' % user, '%s!' | format(1) }}"),
      R"(("Ada -0042 é   | 2.67 'a' %", '36', '1!'))");
  EXPECT_EQ(render("{{ '{} {{}} {:03d} {x:.1f} {!r}'.format(name, 7, 'a', x=0.25) }}"), "Ada {} 007 0.2 'a'");
  EXPECT_EQ(render("{{ '<a>' | safe + '<b>', '<&>' | e, '<a>' | safe ~ '<b>' }}"),
            "(Markup('<a>&lt;b&gt;'), Markup('&lt;&amp;&gt;'), '<a><b>')");
}

TEST(TemplateValues, LooksIntoValues) {
  EXPECT_EQ(render("{{ user.role, user['items'], user.get('x', 1), user.items() | first, user.keys() | list }}"),
            "('user', 7, 1, ('role', 'user'), ['role', 'items', 'age'])");
  EXPECT_EQ(render("{{ numbers[-1], numbers[9] is defined, nothing.x is defined, numbers.append is defined }}"),
            "(2, False, False, False)");
  EXPECT_EQ(render("{{ numbers[1:], numbers[::-1], numbers[-9:2], 'aé世b'[1:3], 'aé世b'[::-2], 'é世'[1] }}"),
            "([1, 2], [2, 1, 3], [3, 1], 'é世', 'bé', '世')");
  EXPECT_EQ(render("{{ range(3) | list, range(5, 0, -2) | list, dict([('a', 1)], b=2), numbers.index(2) }}"),
            "([0, 1, 2], [5, 3, 1], {'a': 1, 'b': 2}, 2)");
}

TEST(TemplateValues, WritesJson) {
  EXPECT_EQ(
      render(R"({{ [user, nothing, true, 1.0, huge, '<é>\'"\n\x01', (1,), {1: 2}] | tojson }})"),
      R"([{"role": "user", "items": 7, "age": 36}, null, true, 1.0, 18446744073709551615, "<é>'\"\n\u0001", [1], {"1": 2}])");
  EXPECT_EQ(render("{{ {'b': [1, [], {}], 'a': 'é'} | tojson(indent=2) }}"),
            "{\n  \"b\": [\n    1,\n    [],\n    {}\n  ],\n  \"a\": \"é\"\n}");
  EXPECT_EQ(render("{{ {'b': 'é🌦', 'a': 1} | tojson(ensure_ascii=true, sort_keys=true, separators=(',', ':')) }}"),
            R"({"a":1,"b":"\u00e9\ud83c\udf26"})");
}

TEST(TemplateValues, HasStringMethods) {
  EXPECT_EQ(render(R"({{ ' a  b '.split(), 'a,b,c'.split(',', 1), 'a,b,c'.rsplit(',', 1), 'a\r\nb\n'.splitlines() }})"),
            "(['a', 'b'], ['a', 'b,c'], ['a,b', 'c'], ['a', 'b'])");
  EXPECT_EQ(render(R"({{ '\u3000a\n'.strip(), 'xyaxy'.lstrip('yx'), 'aé'.rstrip('é'), 'a=b=c'.rpartition('=') }})"),
            "('a', 'axy', 'a', ('a=b', '=', 'c'))");
  EXPECT_EQ(render("{{ name.startswith(('x', 'A')), name.endswith('d', 0, 2), 'éab'.find('b'), 'aaa'.count('aa') }}"),
            "(True, True, 2, 1)");
  EXPECT_EQ(
      render(R"({{ 'straße'.upper(), 'ΟΔΟΣ'.lower(), "it's ok".title(), 'aB'.capitalize(), name.removeprefix('A') }})"),
      R"(('STRASSE', 'οδος', "It'S Ok", 'Ab', 'da'))");
  EXPECT_EQ(
      render("{{ 'aaa'.replace('a', 'b', 2), 'ab'.replace('', '-'), '-'.join(name), '12'.isdigit(), ''.isspace() }}"),
      "('bba', '-a-b-', 'A-d-a', True, False)");
}

TEST(TemplateValues, HasTextFilters) {
  EXPECT_EQ(render(R"({{ ' a ' | trim, nothing | upper, "it's a-b" | title, 1 | string, 121 | replace(1, 3) }})"),
            R"(('a', 'NONE', "It's A-B", '1', '323'))");
  EXPECT_EQ(
      render(R"({{ 'a\n\nb' | indent(2), 'a\n\nb' | indent('>', true, true), 'one two three four' | truncate(9) }})"),
      R"(('a\n\n  b', '>a\n>\n>b', 'one...'))");
  EXPECT_EQ(render("{{ '12' | int, '1.9' | int, 'x' | int(7), '2.5' | float, 2.5 | round, 1.21 | round(1, 'ceil') }}"),
            "(12, 1, 7, 2.5, 2.0, 1.3)");
  EXPECT_EQ(render("{{ missing | default('a'), nothing | default('a'), '' | d('a', true) }}"), "('a', None, 'a')");
}

TEST(TemplateValues, HasCollectionFilters) {
  EXPECT_EQ(render("{{ numbers | sort, numbers | reverse | list, numbers | sum, numbers | min, numbers | max }}"),
            "([1, 2, 3], [2, 1, 3], 6, 1, 3)");
  EXPECT_EQ(render("{{ numbers | first, numbers | last, 'é世' | length, missing | length, numbers | join('-') }}"),
            "(3, 2, 2, 0, '3-1-2')");
  EXPECT_EQ(render("{{ people | map(attribute='age', default=0) | list, people | map(attribute='name') | map('upper') "
                   "| join }}"),
            "([30, 41, 0], 'BOALCY')");
  EXPECT_EQ(
      render("{{ people | selectattr('age') | selectattr('age', '>', 35) | list, numbers | reject('odd') | list }}"),
      "([{'name': 'Al', 'age': 41}], [2])");
  EXPECT_EQ(
      render("{{ people | rejectattr('age', 'defined') | list, people | sort(attribute='name') | join(',', 'name') }}"),
      "([{'name': 'cy'}], 'Al,bo,cy')");
  EXPECT_EQ(
      render("{{ user | dictsort, user | items | list, ['a', 'A', 'b'] | unique | list, [] | select and 'true' }}"),
      "([('age', 36), ('items', 7), ('role', 'user')], [('role', 'user'), ('items', 7), ('age', 36)], ['a', 'b'], "
      "'true')");
}

TEST(TemplateValues, HasTests) {
  EXPECT_EQ(render("{{ name is string, name is sequence, user is mapping, user is iterable, nothing is iterable }}"),
            "(True, True, True, True, False)");
  EXPECT_EQ(render("{{ true is number, true is integer, 1 is true, 1.0 is float, false is boolean, nothing is none }}"),
            "(True, False, False, True, True, True)");
  EXPECT_EQ(
      render("{{ missing is undefined, range is callable, 2 is even, 'a' is lower, 1 is eq 1.0, 1 is sameas true }}"),
      "(True, True, True, True, True, False)");
}

TEST(TemplateValues, KeepsStringsApartThatShareTheirStart) {
  EXPECT_EQ(render("{% set a = name * 9 ~ 1 %}{% set b = a ~ 2 %}{{ (a ~ 3)[-3:], b[-3:], a[-3:], (b ~ b) | length }}"),
            "('a13', 'a12', 'da1', 58)");
}

}  // namespace
}  // namespace quern
