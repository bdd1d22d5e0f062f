// The private folder in which one user's processes publish counters and ask each other for things.
#ifndef TARN_ALLOCATOR_LIVE_FILES_FOLDER_H_
#define TARN_ALLOCATOR_LIVE_FILES_FOLDER_H_

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "allocator/base/descriptor.h"
#include "allocator/base/status.h"
#include "allocator/live/files/owner.h"

namespace tarn::live {

// Each file is named OWNER.KIND, and its owner renews it at least once a second. So removing one
// does no lasting harm, and an owner in another container is taken to be gone when that stops.
//
// A program's threads open the folder for each use, and map nothing. They thus hold nothing that a
// forked child could inherit or the program could close, and a file that shrinks raises no signal.
class Folder {
 public:
  enum class IfMissing : uint8_t { kMake, kFail };

  struct Entry {
    std::string name;
    Owner owner;
    std::string kind;
    bool is_stopped = false;
    bool is_elsewhere = false;  // Its owner's numbers are those of another namespace.
  };

  // TARN_LIVE_DIR, or else /dev/shm/tarn-UID. It is absolute.
  static std::string UsualPath();
  // Fails unless only this user can write there. A missing one gives kNotInitialized.
  static Result<Folder> Open(const std::string& path, IfMissing missing);
  static std::string NameOf(const Owner& owner, std::string_view kind);

  // The files whose owners exist, by name. It removes those of others.
  std::vector<Entry> Sweep() const;

  // A reader sees the old bytes or the new. After a failure there are neither.
  Status Replace(const std::string& name, std::string_view bytes) const;
  // A missing file gives kNotInitialized.
  Result<std::string> Read(const std::string& name, size_t most) const;

  // These are false if the file does not exist, or cannot be made or changed.
  bool Has(const std::string& name) const;
  bool IsFresh(const std::string& name) const;  // Renewed in the last five seconds.
  bool Create(const std::string& name) const;
  bool Renew(const std::string& name) const;
  bool Rename(const std::string& from, const std::string& to) const;
  bool Remove(const std::string& name) const;

 private:
  Descriptor OpenFile(const std::string& name, int flags) const;

  Descriptor folder_;
};

}  // namespace tarn::live

#endif  // TARN_ALLOCATOR_LIVE_FILES_FOLDER_H_
