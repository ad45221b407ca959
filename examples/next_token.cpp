// The likeliest token after a text: next_token MODEL.gguf TEXT

#include <quern/session.h>

#include <algorithm>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: next_token MODEL.gguf TEXT");
  const quern::Model model(argv[1]);
  const quern::Vocabulary vocabulary = model.vocabulary();
  quern::Session session(model);
  const std::span<float> logits = session.predict(vocabulary.tokenize(argv[2]));
  const auto likeliest = static_cast<quern::Token>(std::ranges::max_element(logits) - logits.begin());
  std::cout << vocabulary.piece(likeliest) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
