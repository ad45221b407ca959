// Writes the model that the tests of the commands run. It answers a line break with "abc", and repeats x for ever.

#include <iostream>

#include "support/tiny_model.h"

int main(int argc, char** argv) try {
  if (argc != 2) quern::fail("usage: write_tiny_model FILE");
  constexpr auto token = quern::TinyModel::token;
  quern::TinyModel model;
  model.script(
      {{token('\n'), token('a')}, {token('a'), token('b')}, {token('b'), token('c')}, {token('x'), token('x')}});
  model.save(argv[1]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
