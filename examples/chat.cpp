// A streaming chat: chat MODEL.gguf

#include <quern/chat.h>

#include <iostream>

int main(int argc, char** argv) try {
  quern::Session session{quern::Model(argc > 1 ? argv[1] : "model.gguf")};
  quern::Chat chat(session, {.generation = {.sampling = session.model().info().sampling}});
  for (std::string line; std::getline(std::cin, line); std::cout << '\n')
    chat.say(line, [](std::string_view text) { return (std::cout << text << std::flush).good(); });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
