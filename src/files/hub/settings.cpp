#include "files/hub/settings.h"

#include <fstream>
#include <set>

#include "base/ascii.h"
#include "base/environment.h"
#include "base/error.h"

namespace quern {

HubSettings HubSettings::from_environment() {
  const auto home = path_variable("HF_HOME", cache_home() / "huggingface");
  HubSettings settings{
      .endpoint = variable("HF_ENDPOINT", "https://huggingface.co"),
      .cache = path_variable("HF_HUB_CACHE", path_variable("HUGGINGFACE_HUB_CACHE", home / "hub")),
      .certificates = variable("SSL_CERT_FILE"),
  };
  if (settings.cache.string().starts_with("~/")) fail("there is no folder for downloads: set HOME or HF_HOME");
  settings.endpoint.erase(settings.endpoint.find_last_not_of('/') + 1);
  std::istringstream(variable("HF_TOKEN")) >> settings.token;
  if (settings.token.empty()) std::ifstream(path_variable("HF_TOKEN_PATH", home / "token")) >> settings.token;
  settings.offline = std::set<std::string>{"1", "ON", "YES", "TRUE"}.contains(upper_case(variable("HF_HUB_OFFLINE")));
  return settings;
}

}  // namespace quern
