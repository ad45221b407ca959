#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <functional>
#include <iomanip>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "base/error.h"

namespace quern {

/// A hub on a loopback port of its own, with the one repository user/repo. It serves one connection at a time.
class MockHub {
 public:
  struct Request {
    std::string path;
    std::string token;
    int64_t offset;
    bool is_download() const { return path.contains("/resolve/"); }
  };

  struct Reply {
    int status = 200;
    std::string body;
    std::string headers;  ///< each ends with CR LF
    bool states_length = true;
    size_t cut_after = std::string::npos;  ///< bytes of the body
    bool stalls = false;                   ///< until the client hangs up
  };

  // Change these only between requests.
  std::string commit = std::string(40, 'a');
  std::map<std::string, std::string> files;
  size_t page_size = 1000;
  std::function<void(const Request&, Reply&)> tamper;

  MockHub() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (bind(listener_, generic, size) != 0 || listen(listener_, 8) != 0 || getsockname(listener_, generic, &size) != 0)
      fail_errno("cannot start the mock hub");
    url_ = concat("http://127.0.0.1:", ntohs(address.sin_port));
    server_ = std::thread([this] {
      for (int client; (client = accept(listener_, nullptr, nullptr)) >= 0; close(client)) serve(client);
    });
  }

  ~MockHub() {
    shutdown(listener_, SHUT_RDWR);
    server_.join();
    close(listener_);
  }

  const std::string& url() const { return url_; }

  static std::string hash(const std::string& content) {
    return concat(std::hex, std::setfill('0'), std::setw(64), std::hash<std::string>()(content));
  }

  std::vector<Request> requests() const {
    const std::lock_guard lock(mutex_);
    return requests_;
  }

  /// Each as FILE@OFFSET.
  std::vector<std::string> downloads() const {
    std::vector<std::string> downloads;
    for (const Request& request : requests()) {
      if (request.is_download())
        downloads.push_back(concat(request.path.substr(request.path.rfind('/') + 1), '@', request.offset));
    }
    return downloads;
  }

 private:
  static std::string word_after(const std::string& text, const std::string& key) {
    std::string word;
    if (const size_t at = text.find(key); at != std::string::npos)
      std::istringstream(text.substr(at + key.size())) >> word;
    return word;
  }

  static std::string unescaped(std::string path) {
    for (size_t at = path.find('%'); at != std::string::npos; at = path.find('%', at + 1))
      path.replace(at, 3, 1, std::stoi(path.substr(at + 1, 2), nullptr, 16));
    return path;
  }

  Reply list(size_t first) const {
    std::vector<std::string> entries{R"({"type":"directory","path":"folder"})"};
    size_t index = 0;
    for (const auto& [name, content] : files) {
      if (index++ - first >= page_size) continue;
      const std::string blob = concat(R"("oid":")", hash(content), R"(","size":)", content.size());
      entries.push_back(concat(R"({"type":"file","path":")", name, "\",",
                               name.ends_with(".json") ? blob : R"("oid":"pointer","lfs":{)" + blob + '}', '}'));
    }
    Reply reply{.body = '[' + join(entries) + ']'};
    if (first + page_size < files.size())
      reply.headers = concat("Link: <", url_, "/?cursor=", first + page_size, ">; rel=\"next\"\r\n");
    return reply;
  }

  Reply answer(const Request& request) const {
    const std::string& path = request.path;
    if (path == "/api/models/user/repo/revision/main") return {.body = R"({"sha":")" + commit + "\"}"};
    if (path.starts_with("/api/models/user/repo/tree/" + commit))
      return list(std::stoul('0' + word_after(path, "cursor=")));
    for (const auto& [name, content] : files) {
      if (path != concat("/user/repo/resolve/", commit, '/', name)) continue;
      if (request.offset == 0) return {.body = content};
      return {206, content.substr(request.offset),
              concat("Content-Range: bytes ", request.offset, '-', content.size() - 1, '/', content.size(), "\r\n")};
    }
    return {404, "{}", "X-Error-Message: Not found\r\n"};
  }

  void serve(int client) {
    std::string head;
    char byte = 0;
    while (!head.ends_with("\r\n\r\n")) {
      if (read(client, &byte, 1) != 1) return;
      head += byte;
    }
    const Request request{unescaped(word_after(head, "GET ")), word_after(head, "Authorization: Bearer "),
                          std::stoll('0' + word_after(head, "Range: bytes="))};
    {
      const std::lock_guard lock(mutex_);
      requests_.push_back(request);
    }
    Reply reply = answer(request);
    if (tamper) tamper(request, reply);
    if (reply.states_length) reply.headers += concat("Content-Length: ", reply.body.size(), "\r\n");
    const std::string text = concat("HTTP/1.1 ", reply.status, " Mock\r\nConnection: close\r\n", reply.headers, "\r\n",
                                    reply.body.substr(0, reply.cut_after));
    send(client, text.data(), text.size(), MSG_NOSIGNAL);
    if (reply.stalls) recv(client, &byte, 1, 0);
  }

  int listener_ = socket(AF_INET, SOCK_STREAM, 0);
  std::string url_;
  mutable std::mutex mutex_;
  std::vector<Request> requests_;
  std::thread server_;
};

}  // namespace quern
