#include "allocator/pages/sharing/page_server.h"

#include <utility>

#include "allocator/base/quiet_thread.h"

namespace tarn {

PageServer::PageServer(Driver& driver, ServerId id, PageSocket listener, IsLive is_live)
    : driver_(driver),
      id_(id),
      listener_(std::move(listener)),
      is_live_(std::move(is_live)),
      thread_(StartQuietThread([this] { Run(); })) {}

PageServer::~PageServer() {
  stopping_.store(true);
  listener_.Shutdown();
  thread_.join();
}

void PageServer::Run() {
  while (!stopping_.load()) {
    if (const std::optional<PageSocket> client = listener_.Accept()) {
      Answer(*client);
    } else {
      // The process may have run out of descriptors for a while.
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
}

void PageServer::Answer(const PageSocket& client) {
  PageMessage request;
  if (Descriptor none; !client.Receive(request, none)) return;
  Code code = is_live_(request.range) ? Code::kOk : Code::kInvalidHandle;
  for (Address next = request.range.start; code == Code::kOk && next < request.range.end();) {
    Range mapping;
    Descriptor page;
    code = driver_.ExportPage(next, mapping, page);
    if (code == Code::kOk && !client.Send({mapping}, page)) return;
    next = mapping.end();
  }
  if (code != Code::kOk) client.Send({.failure = static_cast<int64_t>(code)}, Descriptor());
}

}  // namespace tarn
